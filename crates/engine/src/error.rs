//! What can go wrong, grouped by what the caller should do next.

use ebbdb_model::{Invalid, Item};

use crate::Timestamp;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    // Fix the request.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// A key attribute is missing, of the wrong type or not in the table's key.
    #[error(transparent)]
    KeyMismatch(Invalid),
    #[error("{0}")]
    NotFound(String),
    /// The operations about backups have their own name for a missing table.
    #[error("Table not found: {0}")]
    TableNotFound(String),
    #[error("Table already exists: {0}")]
    TableExists(String),
    #[error("{0}")]
    TableInUse(String),
    #[error("Backup not found: {0}")]
    BackupNotFound(String),
    #[error("Backup is being created: {0}")]
    BackupInUse(String),
    #[error("{0}")]
    AccessDenied(String),
    #[error("{0}")]
    InUse(String),
    #[error("{0}")]
    LimitExceeded(String),
    #[error("Request token was used before with different parameters")]
    TokenMismatch,

    // The request was sound, and the data said no.
    /// Holds the item that was there, if the request asked for it.
    #[error("The conditional request failed")]
    ConditionFailed(Option<Item>),
    #[error("Duplicate primary key exists in table")]
    DuplicateItem,
    /// Holds, for each action of the transaction, why it could not go ahead.
    #[error("Transaction cancelled, please refer cancellation reasons for specific reasons [{}]", reason_codes(.0))]
    Canceled(Vec<Option<Error>>),
    #[error("{0}")]
    ListFull(String),
    #[error("The item does not exist or has expired")]
    ItemNotFound,
    #[error("The shard iterator has expired: it is valid for 15 minutes")]
    IteratorExpired,
    #[error("The operation attempted to read past the oldest stream record in a shard")]
    Trimmed,

    // Try again later.
    #[error(
        "This item is expired only by a leap of the system clock that may be a mistake, and this write would \
         discard it: try again once the clock is put right, is accepted or has stood for ten minutes"
    )]
    ClockInDoubt,
    #[error("Too many writes are waiting: try again shortly")]
    Overloaded,

    // Call an operator.
    #[error("this data was made on the {0} clock and cannot be opened on the other")]
    WrongClock(&'static str),
    #[error("stored data is damaged: {0}")]
    Damaged(String),
    #[error("{0}")]
    BadBackup(String),
    #[error(transparent)]
    Store(#[from] ebbdb_store::Error),
    #[error("writes and removals have made no progress for {0} s")]
    Stalled(u64),
    #[error("an erasure has been overdue since {0}")]
    ErasureOverdue(Timestamp),
    #[error("the database is closed")]
    Closed,
}

impl Error {
    pub(crate) fn no_such_table() -> Self {
        Self::NotFound("Requested resource not found".into())
    }

    pub(crate) fn key_mismatch() -> Self {
        Self::KeyMismatch(Invalid::new("The provided key element does not match the schema"))
    }

    /// Whether a cluster's store could not be used just now. Nothing was changed.
    pub fn is_unavailable(&self) -> bool {
        matches!(self, Self::Store(ebbdb_store::Error::Unavailable(_)))
    }

    /// Whether the fault lies with the database rather than with the request.
    pub fn is_internal(&self) -> bool {
        matches!(
            self,
            Self::ClockInDoubt
                | Self::WrongClock(_)
                | Self::Damaged(_)
                | Self::BadBackup(_)
                | Self::Store(_)
                | Self::Stalled(_)
                | Self::ErasureOverdue(_)
                | Self::Closed
        )
    }

    /// DynamoDB's name for this error as the outcome of one member of a batch or transaction.
    pub fn member_code(&self) -> &'static str {
        match self {
            Self::ConditionFailed(_) => "ConditionalCheckFailed",
            Self::DuplicateItem => "DuplicateItem",
            Self::ListFull(_) => "ItemCollectionSizeLimitExceeded",
            Self::NotFound(_) => "ResourceNotFound",
            _ if self.is_internal() => "InternalServerError",
            _ => "ValidationError",
        }
    }
}

fn reason_codes(reasons: &[Option<Error>]) -> String {
    let codes: Vec<_> =
        reasons.iter().map(|reason| reason.as_ref().map_or("None", Error::member_code)).collect();
    codes.join(", ")
}
