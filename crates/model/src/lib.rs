//! DynamoDB's data model: attribute values, numbers, keys, expressions and PartiQL.
//!
//! This crate is pure: it does no I/O and reads no clock. Items stay in one compact encoding from
//! the moment they are parsed, and every operation here works on those bytes directly.

pub mod echo;
pub mod expression;
mod item;
pub mod json;
pub mod key;
mod number;
pub mod partiql;
mod syntax;
mod value;
pub mod varint;

pub use item::{Item, MAX_ITEM_BYTES};
pub use number::Number;
pub use value::{Kind, Value, ValueRef};

/// An attribute name. Short ones need no allocation. Clones of a long one share it, since an
/// expression may use it a thousand times.
pub type Name = smol_str::SmolStr;

/// Input that DynamoDB answers with a `ValidationException`, and the reason in its words.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", echo::reason(.0))]
pub struct Invalid(pub String);

impl Invalid {
    pub fn new(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }

    /// A reason behind DynamoDB's most common preamble.
    pub fn parameter(reason: impl std::fmt::Display) -> Self {
        Self(format!("One or more parameter values were invalid: {reason}"))
    }
}

/// Returns early with an [`Invalid`], converted to the function's error type.
#[macro_export]
macro_rules! refuse {
    (parameter: $($reason:tt)+) => {
        return Err($crate::Invalid::parameter(format_args!($($reason)+)).into())
    };
    ($($reason:tt)+) => {
        return Err($crate::Invalid(format!($($reason)+)).into())
    };
}

type Result<T, E = Invalid> = std::result::Result<T, E>;
