//! Document paths, such as `orders[0].total`.

use std::fmt;

use crate::{Item, Name, Result, ValueRef, item};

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

    /// For a name that a legacy parameter gives, which nothing has checked yet.
    pub fn checked(attribute: &str) -> Result<Self> {
        item::check_name(attribute.as_bytes()).map(|()| Self::top_level(attribute))
    }

    pub fn is_top_level(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn find<'a>(&self, item: &'a Item) -> Option<ValueRef<'a>> {
        self.below(item.get(&self.attribute)?)
    }

    fn below<'a>(&self, attribute: ValueRef<'a>) -> Option<ValueRef<'a>> {
        self.steps.iter().try_fold(attribute, |value, step| match step {
            Step::Field(name) => value.field(name),
            Step::Index(index) => value.elements().nth(*index),
        })
    }
}

/// Finds paths in one item. For many, it lists the attributes once instead of walking them for each.
pub(crate) struct Finder<'a> {
    item: &'a Item,
    listed: Option<Vec<(&'a [u8], ValueRef<'a>)>>,
}

impl<'a> Finder<'a> {
    const FEW_PATHS: usize = 32;

    #[inline]
    pub fn new(item: &'a Item, paths: usize) -> Self {
        Self { item, listed: (paths > Self::FEW_PATHS).then(|| item.attributes().collect()) }
    }

    #[inline]
    pub fn find(&self, path: &Path) -> Option<ValueRef<'a>> {
        let Some(listed) = &self.listed else { return path.find(self.item) };
        let position = listed.binary_search_by_key(&path.attribute.as_bytes(), |(name, _)| name).ok()?;
        path.below(listed[position].1)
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
