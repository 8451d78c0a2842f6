//! Document paths, such as `orders[0].total`.

use std::fmt;

use crate::{Item, Name, ValueRef};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Field(Name),
    Index(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Path {
    pub attribute: Name,
    pub steps: Vec<Step>,
}

impl Path {
    pub fn top_level(attribute: impl Into<Name>) -> Self {
        Self { attribute: attribute.into(), steps: Vec::new() }
    }

    pub fn is_top_level(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn find<'a>(&self, item: &'a Item) -> Option<ValueRef<'a>> {
        self.steps.iter().try_fold(item.get(&self.attribute)?, |value, step| match step {
            Step::Field(name) => value.field(name),
            Step::Index(index) => value.elements().nth(*index),
        })
    }
}

/// As DynamoDB's errors show a path: `[orders, [0], total]`.
impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}", self.attribute)?;
        for step in &self.steps {
            match step {
                Step::Field(name) => write!(f, ", {name}")?,
                Step::Index(index) => write!(f, ", [{index}]")?,
            }
        }
        f.write_str("]")
    }
}
