//! DynamoDB's dialect of PartiQL, lowered to the same trees as its expressions.

mod literal;
mod parser;
mod plan;

pub use plan::{key_named_by, ranges_to_read};

use crate::{
    Item, Name, Result, Value,
    expression::{Condition, Path, Step, Update},
};

#[derive(Clone, Debug)]
pub struct Statement {
    pub table: String,
    pub index: Option<String>,
    pub verb: Verb,
    /// The `WHERE` clause.
    pub filter: Option<Condition>,
    pub returning: Option<Returning>,
}

#[derive(Clone, Debug)]
pub enum Verb {
    Select {
        /// `None` for `*`.
        columns: Option<Columns>,
        order: Vec<OrderBy>,
    },
    Insert(Item),
    Update(Update),
    Delete,
    /// `EXISTS(SELECT ...)`, the condition check of a transaction.
    Exists,
}

#[derive(Clone, Debug)]
pub struct OrderBy {
    pub attribute: Name,
    pub ascending: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Returning {
    /// `ALL` rather than `MODIFIED`.
    pub all: bool,
    /// `NEW` rather than `OLD`.
    pub new: bool,
}

/// A select list. Unlike a projection it lifts nested values to the top of the result.
#[derive(Clone, Debug)]
pub struct Columns(Vec<Path>);

impl Columns {
    pub fn paths(&self) -> &[Path] {
        &self.0
    }

    pub fn apply(&self, item: &Item) -> Item {
        let found = self.0.iter().filter_map(|path| Some((column_name(path), path.find(item)?.to_value())));
        found.collect()
    }
}

/// The last name of the path with the indexes after it: `a.b[0]` gives `b[0]`.
fn column_name(path: &Path) -> Name {
    path.steps.iter().fold(path.attribute.clone(), |name, step| match step {
        Step::Field(field) => field.clone(),
        Step::Index(index) => compact_str::format_compact!("{name}[{index}]"),
    })
}

impl Statement {
    /// Parses `text`, with `parameters` taking the place of each `?` in turn.
    pub fn parse(text: &str, parameters: &[Value]) -> Result<Self> {
        parser::Parser::new(text, parameters).whole_statement()
    }

    pub fn is_read(&self) -> bool {
        matches!(self.verb, Verb::Select { .. })
    }
}
