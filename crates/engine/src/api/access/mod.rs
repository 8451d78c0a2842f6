//! Who may do what: the operations that manage access keys, and what every operation needs of one.

mod keys;
mod needs;

pub use keys::*;
pub use needs::*;
