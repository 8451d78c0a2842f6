//! DynamoDB's typed JSON, as in `{"S": "text"}`, to and from the stored encoding in one pass.

mod bounded;
mod read;
mod write;

use std::fmt;

pub use bounded::{Bounded, bounded};
use serde::{Deserialize, Serialize, Serializer, ser::Error};
use serde_json::value::RawValue;
pub use write::{write_item, write_string};

use crate::{Invalid, Item, Value, ValueRef, echo};

/// Why a request body could not be read.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// It is not JSON, or a member has the wrong JSON type.
    #[error("{0}")]
    Malformed(String),
    /// It is well formed but holds something that must be refused.
    #[error(transparent)]
    Invalid(Invalid),
}

/// Reads a request, telling a value that DynamoDB refuses from JSON that makes no sense.
pub fn decode<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, DecodeError> {
    let text = str::from_utf8(body).map_err(|error| DecodeError::Malformed(error.to_string()))?;
    // Serde would also read a struct from an array.
    if text.trim_ascii_start().starts_with('[') {
        return Err(DecodeError::Malformed("expected a JSON object".into()));
    }
    bounded::within_budget(|| serde_json::from_str(text)).map_err(|error| {
        let report = echo::reason(&error);
        let position = format!(" at line {} column {}", error.line(), error.column());
        let cause = report.strip_suffix(&position).unwrap_or(&report);
        if let Some(reason) = cause.strip_prefix(REFUSED) {
            DecodeError::Invalid(Invalid::new(reason))
        } else if let Some(field) = cause.strip_prefix("unknown field ") {
            DecodeError::Invalid(Invalid(format!("ebbdb does not support the parameter {field}")))
        } else {
            DecodeError::Malformed(report)
        }
    })
}

/// Serde's errors carry only text, so a refusal is marked for [`decode`] to recognise.
const REFUSED: &str = "invalid request: ";

/// A refusal from within a `Deserialize` implementation.
pub fn refusal<E: serde::de::Error>(reason: impl fmt::Display) -> E {
    E::custom(echo::reason(format_args!("{REFUSED}{reason}")))
}

fn rendered(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut json = Vec::new();
    write(&mut json);
    String::from_utf8_lossy(&json).into_owned()
}

impl fmt::Debug for ValueRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&rendered(|out| write::write_value(*self, out)))
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

impl fmt::Debug for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&rendered(|out| write_item(self, out)))
    }
}

impl Serialize for Item {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = rendered(|out| write_item(self, out));
        RawValue::from_string(json).map_err(S::Error::custom)?.serialize(serializer)
    }
}
