//! Projections: which parts of an item a read returns.

use super::{Path, tree::Node};
use crate::{Item, Result};

#[derive(Clone, Debug)]
pub struct Projection {
    paths: Vec<Path>,
    tree: Node,
}

impl Projection {
    pub fn new(paths: Vec<Path>) -> Result<Self> {
        Ok(Self { tree: Node::build(&paths)?, paths })
    }

    pub fn paths(&self) -> &[Path] {
        &self.paths
    }

    pub fn apply(&self, item: &Item) -> Item {
        self.tree.select(item)
    }
}
