//! DynamoDB's dialect of PartiQL, lowered to the same trees as its expressions.

mod literal;
mod parser;
mod plan;

pub use plan::{key_named_by, names_partition, ranges_to_read};

use std::collections::HashSet;

use crate::{
    Item, Name, Result, Value,
    expression::{Condition, Finder, Path, Step, Update},
    refuse,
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
    fn new(paths: Vec<Path>) -> Result<Self> {
        let mut names = HashSet::new();
        if let Some(name) = paths.iter().find_map(|path| names.replace(column_name(path))) {
            refuse!("Duplicate identifiers in select clause: {name}");
        }
        Ok(Self(paths))
    }

    pub fn paths(&self) -> &[Path] {
        &self.0
    }

    pub fn apply(&self, item: &Item) -> Item {
        let finder = Finder::new(item, self.0.len());
        let found = self.0.iter().filter_map(|path| Some((path, finder.find(path)?)));
        found.map(|(path, value)| (column_name(path), value.to_value())).collect()
    }
}

/// The last name of the path with the indexes after it: `a.b[0]` gives `b[0]`.
fn column_name(path: &Path) -> Name {
    path.steps.iter().fold(path.attribute.clone(), |name, step| match step {
        Step::Field(field) => field.clone(),
        Step::Index(index) => smol_str::format_smolstr!("{name}[{index}]"),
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
