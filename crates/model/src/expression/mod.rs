//! Conditions, updates and projections.
//!
//! Expression strings, the legacy parameters and PartiQL all become these same trees, with every
//! placeholder already replaced.

mod condition;
mod parser;
mod path;
mod placeholders;
mod projection;
mod tree;
mod update;

pub use condition::{Comparator, Condition, Operand};
pub(crate) use path::Finder;
pub use path::{Path, Step};
pub use placeholders::{Names, Placeholders, Values};
pub use projection::Projection;
pub use update::{Action, Formula, Update};
