//! Updates: what each action computes, and rebuilding the item with the results.

use super::{Finder, Path, tree::Node};
use crate::{Invalid, Item, Kind, MAX_ITEM_BYTES, Result, Value, ValueRef, refuse, varint};

/// The right-hand side of a `SET`.
#[derive(Clone, Debug)]
pub enum Formula {
    Path(Path),
    Value(Value),
    IfNotExists(Path, Box<Formula>),
    ListAppend(Box<[Formula; 2]>),
    Sum(Box<[Formula; 2]>),
    Difference(Box<[Formula; 2]>),
}

#[derive(Clone, Debug)]
pub enum Action {
    Set(Formula),
    Remove,
    /// Adds to a number, or joins a set. The legacy parameters also append to a list this way.
    Add(Value),
    /// Takes members out of a set.
    Delete(Value),
}

#[derive(Clone, Debug)]
pub struct Update {
    targets: Vec<Path>,
    actions: Vec<Action>,
    tree: Node,
    /// Only the wording of an error depends on this.
    is_legacy: bool,
}

impl Update {
    pub fn new(actions: Vec<(Path, Action)>) -> Result<Self> {
        let (targets, actions): (Vec<_>, _) = actions.into_iter().unzip();
        Ok(Self { tree: Node::build(&targets)?, targets, actions, is_legacy: false })
    }

    /// The update that `AttributeUpdates` describes.
    pub fn legacy(actions: Vec<(Path, Action)>) -> Result<Self> {
        Ok(Self { is_legacy: true, ..Self::new(actions)? })
    }

    fn steps(&self) -> impl Iterator<Item = (&Path, &Action)> {
        self.targets.iter().zip(&self.actions)
    }

    /// Such an update does not create an item that is absent, though one with no actions does.
    pub fn only_takes_away(&self) -> bool {
        !self.actions.is_empty()
            && self.actions.iter().all(|action| matches!(action, Action::Remove | Action::Delete(_)))
    }

    /// The attributes that are set to a value of the request's, whatever the item holds.
    pub fn constants(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.steps().filter_map(|(target, action)| match action {
            Action::Set(Formula::Value(value)) if target.is_top_level() => {
                Some((target.attribute.as_str(), value))
            }
            _ => None,
        })
    }

    /// Refuses to set more than an item can hold, even if the item would take only part of it.
    pub fn check_given_size(&self) -> Result<()> {
        let mut size = 0;
        for (target, action) in self.steps() {
            if let Action::Set(formula) = action {
                size += target.attribute.len() + formula.given_size();
                check_size(size)?;
            }
        }
        Ok(())
    }

    /// The paths that the update writes or removes.
    pub fn targets(&self) -> &[Path] {
        &self.targets
    }

    /// Every path that the update writes, removes or reads.
    pub fn paths(&self) -> Vec<&Path> {
        let mut paths: Vec<_> = self.targets.iter().collect();
        for action in &self.actions {
            if let Action::Set(formula) = action {
                formula.collect_paths(&mut paths);
            }
        }
        paths
    }

    /// What stands at the targets, which `UPDATED_OLD` and `UPDATED_NEW` return. So the latter has
    /// the element that moved into a removed one's place, and lacks one set past the end of a list.
    pub fn targeted(&self, item: &Item) -> Item {
        self.tree.select(item)
    }

    /// Every action reads `old`, so their order does not matter.
    pub fn apply(&self, old: &Item) -> Result<Item> {
        let finder = Finder::new(old, self.actions.len());
        let mut results = Vec::with_capacity(self.actions.len());
        let mut size = 0;
        for (target, action) in self.steps() {
            let result = action.result(target, &finder, self.is_legacy)?;
            size += result.as_ref().map_or(0, |value| value.view().size());
            check_size(size)?;
            results.push(result);
        }
        let mut out = Vec::with_capacity(old.encoded().len() + size + 32);
        rebuild(&self.tree, old.view(), &results, &mut out)?;
        let item = Item::from_encoded(out.into());
        item.check_shape().map(|()| item)
    }
}

/// Checked as values are computed, since a short update can name a large value many times.
fn check_size(size: usize) -> Result<()> {
    if size > MAX_ITEM_BYTES {
        refuse!("Item size to update has exceeded the maximum allowed size");
    }
    Ok(())
}

fn wrong_kind() -> Invalid {
    Invalid::new("An operand in the update expression has an incorrect data type")
}

fn invalid_path() -> Invalid {
    Invalid::new("The document path provided in the update expression is invalid for update")
}

fn arithmetic(left: ValueRef, right: ValueRef, subtract: bool) -> Result<Value> {
    let (left, right) = left.as_number().zip(right.as_number()).ok_or_else(wrong_kind)?;
    Ok(Value::new(Kind::N, &left.add(right, subtract)?))
}

fn concatenate(left: ValueRef, right: ValueRef) -> Result<Value> {
    if left.kind != Kind::L || right.kind != Kind::L {
        return Err(wrong_kind());
    }
    let list = Value::new(Kind::L, &[left.payload, right.payload].concat());
    check_size(list.view().size())?;
    Ok(list)
}

impl Action {
    /// What is to stand at `target`; `None` to have nothing there.
    fn result(&self, target: &Path, item: &Finder, is_legacy: bool) -> Result<Option<Value>> {
        let operand = match self {
            Self::Set(formula) => return formula.evaluate(item).map(Some),
            Self::Remove => return Ok(None),
            Self::Add(operand) | Self::Delete(operand) => operand,
        };
        let adding = matches!(self, Self::Add(_));
        let Some(current) = item.find(target) else {
            return Ok(adding.then(|| operand.clone()));
        };
        match operand.kind() {
            kind if kind != current.kind && is_legacy => {
                refuse!("Type mismatch for attribute to update")
            }
            kind if kind != current.kind => Err(wrong_kind()),
            Kind::N => arithmetic(current, operand.view(), false).map(Some),
            Kind::L => concatenate(current, operand.view()).map(Some),
            _ if adding => Ok(Value::set(current.members().chain(operand.view().members()))),
            _ => {
                let unwanted: std::collections::HashSet<_> =
                    operand.view().members().map(|m| m.payload).collect();
                Ok(Value::set(current.members().filter(|member| !unwanted.contains(member.payload))))
            }
        }
    }
}

impl Formula {
    pub(crate) fn if_not_exists(operands: [Self; 2]) -> Result<Self> {
        let [Self::Path(path), otherwise] = operands else {
            refuse!("Operator or function requires a document path; operator or function: if_not_exists");
        };
        Ok(Self::IfNotExists(path, Box::new(otherwise)))
    }

    fn given_size(&self) -> usize {
        match self {
            Self::Path(_) => 0,
            Self::Value(value) => value.view().size(),
            Self::IfNotExists(_, otherwise) => otherwise.given_size(),
            Self::ListAppend(operands) | Self::Sum(operands) | Self::Difference(operands) => {
                operands.iter().map(Self::given_size).sum()
            }
        }
    }

    fn evaluate(&self, item: &Finder) -> Result<Value> {
        match self {
            Self::Path(path) => item.find(path).map(ValueRef::to_value).ok_or_else(|| {
                Invalid::new("The provided expression refers to an attribute that does not exist in the item")
            }),
            Self::Value(value) => Ok(value.clone()),
            Self::IfNotExists(path, otherwise) => {
                item.find(path).map_or_else(|| otherwise.evaluate(item), |found| Ok(found.to_value()))
            }
            Self::ListAppend(operands) | Self::Sum(operands) | Self::Difference(operands) => {
                let (left, right) = (operands[0].evaluate(item)?, operands[1].evaluate(item)?);
                match self {
                    Self::ListAppend(_) => concatenate(left.view(), right.view()),
                    _ => arithmetic(left.view(), right.view(), matches!(self, Self::Difference(_))),
                }
            }
        }
    }

    fn collect_paths<'a>(&'a self, paths: &mut Vec<&'a Path>) {
        match self {
            Self::Path(path) => paths.push(path),
            Self::Value(_) => {}
            Self::IfNotExists(path, otherwise) => {
                paths.push(path);
                otherwise.collect_paths(paths);
            }
            Self::ListAppend(operands) | Self::Sum(operands) | Self::Difference(operands) => {
                operands.iter().for_each(|operand| operand.collect_paths(paths));
            }
        }
    }
}

/// Appends the payload of `parent` with the results put in at the leaves below `node`.
fn rebuild(node: &Node, parent: ValueRef, results: &[Option<Value>], out: &mut Vec<u8>) -> Result<()> {
    match node {
        Node::Leaf(_) => unreachable!("a leaf has no children"),
        Node::Fields(changed) => {
            let mut fields = parent.fields().peekable();
            for (name, child) in changed {
                let name = name.as_bytes();
                while let Some((kept, value)) = fields.next_if(|(candidate, _)| *candidate < name) {
                    value.put_field(kept, out);
                }
                let old = fields.next_if(|(candidate, _)| *candidate == name).map(|(_, value)| value);
                if !matches!(child, Node::Leaf(action) if results[*action].is_none()) {
                    varint::put_bytes(out, name);
                    put_child(child, old, results, out)?;
                }
            }
            fields.for_each(|(kept, value)| value.put_field(kept, out));
        }
        Node::Elements(changed) => {
            let mut changed = changed.iter().peekable();
            for (index, element) in parent.elements().enumerate() {
                match changed.next_if(|(candidate, _)| *candidate == index) {
                    Some((_, child)) => put_child(child, Some(element), results, out)?,
                    None => element.put(out),
                }
            }
            // An index past the end appends.
            changed.try_for_each(|(_, child)| put_child(child, None, results, out))?;
        }
    }
    Ok(())
}

fn put_child(node: &Node, old: Option<ValueRef>, results: &[Option<Value>], out: &mut Vec<u8>) -> Result<()> {
    if let Node::Leaf(action) = node {
        results[*action].iter().for_each(|value| value.view().put(out));
        return Ok(());
    }
    let old = old.filter(|old| old.kind == node.container()).ok_or_else(invalid_path)?;
    out.push(old.kind as u8);
    varint::put_with(out, |out| rebuild(node, old, results, out))
}
