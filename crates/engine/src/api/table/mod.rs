//! The operations that manage tables.

mod backups;
mod create;
mod describe;
mod indexes;
mod settings;
mod tags;
mod update;

pub use backups::*;
pub use create::*;
pub use describe::*;
pub(super) use indexes::key_schema_elements;
pub use indexes::{AttributeDefinition, IndexDefinition, IndexProjection, KeySchemaElement};
pub use settings::*;
pub use tags::*;
pub use update::*;
