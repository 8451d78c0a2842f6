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
pub(super) use describe::describe;
pub use describe::*;
pub(super) use indexes::key_schema_elements;
pub use indexes::{AttributeDefinition, IndexDefinition, IndexProjection, KeySchemaElement};
pub use settings::*;
pub(super) use settings::{check_provisioned, refuse_encryption};
pub use tags::*;
pub use update::*;
