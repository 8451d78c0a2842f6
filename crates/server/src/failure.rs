//! Why a request was not served, in DynamoDB's names and status codes.

use ebbdb_engine::Error;
use ebbdb_model::json::DecodeError;
use hyper::StatusCode;

use crate::{
    json::{Object, ToJson},
    limits::MAX_BODY_BYTES,
};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Engine(#[from] Error),
    #[error("{0}")]
    Malformed(String),
    #[error("{0}")]
    UnknownOperation(String),
    #[error("The request is larger than the limit of {MAX_BODY_BYTES} bytes")]
    TooLarge,
    #[error("The server is overloaded, as {0}: try again shortly")]
    Throttled(&'static str),
    #[error(
        "This server has no keys, so it answers only requests whose {0} is localhost or a loopback address"
    )]
    NotLocal(&'static str),
    #[error("Request is missing Authentication Token")]
    Unsigned,
    #[error("{0}")]
    IncompleteSignature(String),
    #[error("The security token included in the request is invalid.")]
    UnknownKey,
    #[error("{0}")]
    InvalidSignature(String),
    #[error(
        "This server has keys: send one's id and secret as the user and password of Basic authentication"
    )]
    NeedsPassword,
    #[error(
        "Operations are sent by POST with an X-Amz-Target header; the pages are /console, /healthz and /metrics"
    )]
    NoSuchPage,
}

impl From<DecodeError> for Failure {
    fn from(error: DecodeError) -> Self {
        match error {
            DecodeError::Malformed(cause) => Self::Malformed(cause),
            DecodeError::Invalid(reason) => Self::Engine(reason.into()),
        }
    }
}

impl Failure {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::Engine(error) if error.is_unavailable() => StatusCode::SERVICE_UNAVAILABLE,
            Self::Engine(error) if error.is_internal() => StatusCode::INTERNAL_SERVER_ERROR,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::NotLocal(_) => StatusCode::FORBIDDEN,
            Self::NeedsPassword => StatusCode::UNAUTHORIZED,
            Self::NoSuchPage => StatusCode::NOT_FOUND,
            _ => StatusCode::BAD_REQUEST,
        }
    }

    /// Its namespace and its name.
    pub fn exception(&self) -> (&'static str, &'static str) {
        match self {
            Self::Malformed(_) => (SERVICE, "SerializationException"),
            Self::UnknownOperation(_) | Self::NoSuchPage => (SERVICE, "UnknownOperationException"),
            Self::Throttled(_) => THROTTLING,
            Self::NotLocal(_) => (SERVICE, "AccessDeniedException"),
            Self::Unsigned | Self::NeedsPassword => (SERVICE, "MissingAuthenticationTokenException"),
            Self::IncompleteSignature(_) => (SERVICE, "IncompleteSignatureException"),
            Self::UnknownKey => (SERVICE, "UnrecognizedClientException"),
            Self::InvalidSignature(_) => (SERVICE, "InvalidSignatureException"),
            Self::TooLarge => (VALIDATE, "ValidationException"),
            Self::Engine(error) => match error {
                Error::Invalid(_) | Error::KeyMismatch(_) => (VALIDATE, "ValidationException"),
                Error::NotFound(_) => (DYNAMODB, "ResourceNotFoundException"),
                Error::TableNotFound(_) => (DYNAMODB, "TableNotFoundException"),
                Error::TableExists(_) => (DYNAMODB, "TableAlreadyExistsException"),
                Error::TableInUse(_) => (DYNAMODB, "TableInUseException"),
                Error::BackupNotFound(_) => (DYNAMODB, "BackupNotFoundException"),
                Error::BackupInUse(_) => (DYNAMODB, "BackupInUseException"),
                Error::AccessDenied(_) => (SERVICE, "AccessDeniedException"),
                Error::InUse(_) => (DYNAMODB, "ResourceInUseException"),
                Error::LimitExceeded(_) => (DYNAMODB, "LimitExceededException"),
                Error::TokenMismatch => (DYNAMODB, "IdempotentParameterMismatchException"),
                Error::ConditionFailed(_) => (DYNAMODB, "ConditionalCheckFailedException"),
                Error::DuplicateItem => (DYNAMODB, "DuplicateItemException"),
                Error::Canceled(_) => (DYNAMODB, "TransactionCanceledException"),
                Error::ListFull(_) => (DYNAMODB, "ItemCollectionSizeLimitExceededException"),
                Error::ItemNotFound => (DYNAMODB, "ItemNotFoundException"),
                Error::IteratorExpired => (DYNAMODB, "ExpiredIteratorException"),
                Error::Trimmed => (DYNAMODB, "TrimmedDataAccessException"),
                Error::Overloaded => THROTTLING,
                Error::Store(_) if error.is_unavailable() => (SERVICE, "ServiceUnavailable"),
                Error::ClockInDoubt
                | Error::WrongClock(_)
                | Error::Damaged(_)
                | Error::BadBackup(_)
                | Error::Store(_)
                | Error::Stalled(_)
                | Error::ErasureOverdue(_)
                | Error::Closed => (DYNAMODB, "InternalServerError"),
            },
        }
    }
}

const SERVICE: &str = "com.amazon.coral.service";
const VALIDATE: &str = "com.amazon.coral.validate";
const DYNAMODB: &str = "com.amazonaws.dynamodb.v20120810";
const THROTTLING: (&str, &str) = ("com.amazon.coral.availability", "ThrottlingException");

impl ToJson for Failure {
    fn write(&self, out: &mut Vec<u8>) {
        let (namespace, name) = self.exception();
        let reply = Object::new(out).field("__type", format!("{namespace}#{name}").as_str());
        let message = self.to_string();
        // The service model spells `Message` with a capital for just these two.
        match self {
            Self::Engine(Error::Canceled(reasons)) => {
                let reasons: Vec<_> = reasons.iter().map(|reason| MemberError(reason.as_ref())).collect();
                reply.field("Message", message.as_str()).field("CancellationReasons", &reasons)
            }
            Self::Engine(Error::TokenMismatch) => reply.field("Message", message.as_str()),
            Self::Engine(Error::ConditionFailed(item)) => {
                reply.field("message", message.as_str()).optional("Item", item)
            }
            _ => reply.field("message", message.as_str()),
        }
        .end();
    }
}

/// What became of one member of a transaction or a batch.
pub(crate) struct MemberError<'a>(pub Option<&'a Error>);

impl ToJson for MemberError<'_> {
    fn write(&self, out: &mut Vec<u8>) {
        let item = if let Some(Error::ConditionFailed(item)) = self.0 { item } else { &None };
        Object::new(out)
            .field("Code", self.0.map_or("None", Error::member_code))
            .optional("Message", &self.0.map(Error::to_string))
            .optional("Item", item)
            .end();
    }
}
