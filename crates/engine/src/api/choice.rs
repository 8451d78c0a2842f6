//! The API's enumerations.
//!
//! Each has an `Unknown` variant, so that a request with bad values can still be read and have
//! them all reported together, as DynamoDB does. Values are listed in the order of its errors.

use serde::{Deserialize, Serialize};

pub(super) trait Choice {
    const VALUES: &[&str];

    fn unknown(&self) -> Option<&str>;
}

macro_rules! choices {
    ($($name:ident { $($variant:ident = $text:literal),+ })*) => {$(
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(from = "ebbdb_model::Name", into = "String")]
        pub enum $name {
            $($variant,)+
            Unknown(String),
        }

        impl $name {
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $text,)+
                    Self::Unknown(text) => text,
                }
            }
        }

        impl From<ebbdb_model::Name> for $name {
            fn from(text: ebbdb_model::Name) -> Self {
                match text.as_str() {
                    $($text => Self::$variant,)+
                    other => Self::Unknown(other.into()),
                }
            }
        }

        impl From<$name> for String {
            fn from(choice: $name) -> Self {
                choice.as_str().into()
            }
        }

        impl Choice for $name {
            const VALUES: &[&str] = &[$($text),+];

            fn unknown(&self) -> Option<&str> {
                if let Self::Unknown(text) = self { Some(text) } else { None }
            }
        }
    )*};
}

choices! {
    ReturnValues {
        AllNew = "ALL_NEW", UpdatedOld = "UPDATED_OLD", AllOld = "ALL_OLD", None = "NONE", UpdatedNew = "UPDATED_NEW"
    }
    ReturnOnFailure { AllOld = "ALL_OLD", None = "NONE" }
    ReturnCapacity { Indexes = "INDEXES", Total = "TOTAL", None = "NONE" }
    ReturnExpiry { Own = "OWN", All = "ALL" }
    ReturnMetrics { Size = "SIZE", None = "NONE" }
    Select {
        SpecificAttributes = "SPECIFIC_ATTRIBUTES", Count = "COUNT", AllAttributes = "ALL_ATTRIBUTES",
        AllProjectedAttributes = "ALL_PROJECTED_ATTRIBUTES"
    }
    ConditionalOperator { Or = "OR", And = "AND" }
    ComparisonOperator {
        In = "IN", Null = "NULL", Between = "BETWEEN", Lt = "LT", NotContains = "NOT_CONTAINS", Eq = "EQ", Gt = "GT",
        NotNull = "NOT_NULL", Ne = "NE", Le = "LE", BeginsWith = "BEGINS_WITH", Ge = "GE", Contains = "CONTAINS"
    }
    AttributeAction { Add = "ADD", Delete = "DELETE", Put = "PUT" }
    KeyType { Hash = "HASH", Range = "RANGE" }
    AttributeType { B = "B", N = "N", S = "S" }
    ProjectionType { All = "ALL", Include = "INCLUDE", KeysOnly = "KEYS_ONLY" }
    BillingMode { Provisioned = "PROVISIONED", PayPerRequest = "PAY_PER_REQUEST" }
    TableClass { Standard = "STANDARD", InfrequentAccess = "STANDARD_INFREQUENT_ACCESS" }
    StreamViewType {
        OldImage = "OLD_IMAGE", KeysOnly = "KEYS_ONLY", NewAndOldImages = "NEW_AND_OLD_IMAGES", NewImage = "NEW_IMAGE"
    }
    ShardIteratorType {
        AfterSequenceNumber = "AFTER_SEQUENCE_NUMBER", Latest = "LATEST", AtSequenceNumber = "AT_SEQUENCE_NUMBER",
        TrimHorizon = "TRIM_HORIZON", AtTimestamp = "AT_TIMESTAMP"
    }
    BackupType { User = "USER", System = "SYSTEM", AwsBackup = "AWS_BACKUP", All = "ALL" }
    ShardFilterType { ChildShards = "CHILD_SHARDS" }
}
