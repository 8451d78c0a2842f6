//! A set of paths merged into one tree, so that an item is walked once however many there are.

use super::{Path, Step};
use crate::{Item, Kind, Name, Result, ValueRef, item::MAX_DEPTH, refuse, varint};

#[derive(Clone, Debug)]
pub(super) enum Node {
    /// Where a path ends, with its position in the list that the tree was built from.
    Leaf(usize),
    /// In ascending order of name.
    Fields(Vec<(Name, Node)>),
    /// In ascending order of index.
    Elements(Vec<(usize, Node)>),
}

impl Node {
    /// Refuses paths of which one contains another, or which treat one value as both map and list.
    pub fn build(paths: &[Path]) -> Result<Self> {
        if let Some(path) = paths.iter().find(|path| path.steps.len() >= MAX_DEPTH) {
            refuse!(
                "The document path has too many nesting levels; nesting levels: {}",
                path.steps.len() + 1
            );
        }
        let mut order: Vec<usize> = (0..paths.len()).collect();
        order.sort_by_key(|&position| (&paths[position].attribute, &paths[position].steps));
        let attributes = order.chunk_by(|&a, &b| paths[a].attribute == paths[b].attribute);
        let fields =
            attributes.map(|group| Ok((paths[group[0]].attribute.clone(), Self::below(paths, group, 0)?)));
        fields.collect::<Result<_>>().map(Self::Fields)
    }

    /// The node for a sorted `group` of paths that agree in their first `depth` steps.
    fn below(paths: &[Path], group: &[usize], depth: usize) -> Result<Self> {
        let step = |position: usize| paths[position].steps.get(depth);
        let clash = |verb: &str, a: usize, b: usize| {
            refuse!(
                "Two document paths {verb} with each other; must remove or rewrite one of these paths; \
                 path one: {}, path two: {}",
                paths[a.min(b)],
                paths[a.max(b)]
            )
        };
        let (mut fields, mut elements) = (Vec::new(), Vec::new());
        for branch in group.chunk_by(|&a, &b| step(a) == step(b)) {
            match step(branch[0]) {
                None if group.len() == 1 => return Ok(Self::Leaf(group[0])),
                None => return clash("overlap", group[0], group[1]),
                Some(Step::Field(name)) => {
                    fields.push((name.clone(), Self::below(paths, branch, depth + 1)?))
                }
                Some(Step::Index(_)) if !fields.is_empty() => return clash("conflict", group[0], branch[0]),
                Some(Step::Index(index)) => elements.push((*index, Self::below(paths, branch, depth + 1)?)),
            }
        }
        Ok(if fields.is_empty() { Self::Elements(elements) } else { Self::Fields(fields) })
    }

    /// The parts of `item` that the paths lead to, in their places.
    pub fn select(&self, item: &Item) -> Item {
        let mut out = Vec::with_capacity(128);
        self.put_children(item.view(), &mut out);
        Item::from_encoded(out.into())
    }

    fn put_children(&self, parent: ValueRef, out: &mut Vec<u8>) {
        match self {
            Self::Leaf(_) => {}
            Self::Fields(wanted) => {
                let mut fields = parent.fields().peekable();
                for (name, node) in wanted {
                    let name = name.as_bytes();
                    while fields.next_if(|(candidate, _)| *candidate < name).is_some() {}
                    let found = fields.next_if(|(candidate, _)| *candidate == name).map(|(_, value)| value);
                    let start = out.len();
                    varint::put_bytes(out, name);
                    if !node.put_selected(found, out) {
                        out.truncate(start);
                    }
                }
            }
            Self::Elements(wanted) => {
                let mut elements = parent.elements().enumerate();
                for (index, node) in wanted {
                    let found = elements.find(|(candidate, _)| candidate == index).map(|(_, value)| value);
                    node.put_selected(found, out);
                }
            }
        }
    }

    /// Appends what is selected of `value`, and says whether anything was.
    fn put_selected(&self, value: Option<ValueRef>, out: &mut Vec<u8>) -> bool {
        let Some(value) = value else { return false };
        if let Self::Leaf(_) = self {
            value.put(out);
            return true;
        }
        let start = out.len();
        out.push(self.container() as u8);
        let found = varint::put_with(out, |out| {
            let before = out.len();
            self.put_children(value, out);
            out.len() > before
        });
        if !found {
            out.truncate(start);
        }
        found
    }

    /// The kind of value that the paths below this node lead through.
    pub fn container(&self) -> Kind {
        if matches!(self, Self::Elements(_)) { Kind::L } else { Kind::M }
    }
}
