//! Conditions: their shapes, the operands that DynamoDB refuses, and their evaluation.

use std::{cmp::Ordering, fmt::Display, ops::Not};

use super::{Finder, Path};
use crate::{Invalid, Item, Kind, Result, Value, ValueRef, refuse};

const MAX_IN_OPERANDS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparator {
    const ALL: [Self; 6] =
        [Self::Equal, Self::NotEqual, Self::Less, Self::LessOrEqual, Self::Greater, Self::GreaterOrEqual];

    fn symbol(self) -> &'static str {
        ["=", "<>", "<", "<=", ">", ">="][self as usize]
    }

    pub(crate) fn from_symbol(symbol: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|comparator| comparator.symbol() == symbol)
    }

    /// The comparator that says the same with the operands swapped.
    pub(crate) fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            symmetric => symmetric,
        }
    }

    fn holds(self, left: Option<ValueRef>, right: Option<ValueRef>) -> bool {
        let order = || left?.compare(right?);
        match self {
            Self::Equal => left.is_some() && left == right,
            Self::NotEqual => left.is_none() || left != right,
            Self::Less => order().is_some_and(Ordering::is_lt),
            Self::LessOrEqual => order().is_some_and(Ordering::is_le),
            Self::Greater => order().is_some_and(Ordering::is_gt),
            Self::GreaterOrEqual => order().is_some_and(Ordering::is_ge),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operand {
    Path(Path),
    Value(Value),
    Size(Box<Operand>),
}

impl Operand {
    fn with_value<T>(&self, item: &Finder, then: impl FnOnce(Option<ValueRef>) -> T) -> T {
        match self {
            Self::Path(path) => then(item.find(path)),
            Self::Value(value) => then(Some(value.view())),
            Self::Size(inner) => then(inner.size(item).as_ref().map(Value::view)),
        }
    }

    fn size(&self, item: &Finder) -> Option<Value> {
        let sized;
        let value = match self {
            Self::Path(path) => item.find(path)?,
            Self::Value(value) => value.view(),
            Self::Size(inner) => {
                sized = inner.size(item)?;
                sized.view()
            }
        };
        let size = match value.kind {
            Kind::S => value.as_str()?.encode_utf16().count(),
            Kind::B => value.payload.len(),
            Kind::SS | Kind::NS | Kind::BS => value.members().count(),
            Kind::L => value.elements().count(),
            Kind::M => value.fields().count(),
            Kind::N | Kind::Bool | Kind::Null => return None,
        };
        Some(Value::from(size as i64))
    }

    fn path(&self) -> Option<&Path> {
        match self {
            Self::Path(path) => Some(path),
            Self::Value(_) => None,
            Self::Size(inner) => inner.path(),
        }
    }

    /// Refuses an operand whose kind is known without an item and does not suit `operator`.
    pub(crate) fn require(&self, operator: &str, suits: impl Fn(Kind) -> bool) -> Result<()> {
        let kind = match self {
            Self::Path(_) => return Ok(()),
            Self::Value(value) => value.kind(),
            Self::Size(_) => Kind::N,
        };
        if suits(kind) { Ok(()) } else { Err(incorrect_operand(operator, kind)) }
    }
}

pub(super) fn incorrect_operand(operator: &str, kind: impl Display) -> Invalid {
    Invalid(format!(
        "Incorrect operand type for operator or function; operator or function: {operator}, operand type: {kind}"
    ))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    Compare(Comparator, Operand, Operand),
    Between(Operand, Operand, Operand),
    In(Operand, Vec<Operand>),
    Exists(Operand),
    NotExists(Operand),
    HasType(Operand, Operand),
    BeginsWith(Operand, Operand),
    Contains(Operand, Operand),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        Self::Not(Box::new(self))
    }
}

impl Condition {
    pub fn all(mut terms: Vec<Self>) -> Self {
        if terms.len() == 1 { terms.remove(0) } else { Self::All(terms) }
    }

    pub fn any(mut terms: Vec<Self>) -> Self {
        if terms.len() == 1 { terms.remove(0) } else { Self::Any(terms) }
    }

    /// An absent item is judged as an empty one.
    pub fn holds(&self, item: &Item) -> bool {
        let terms = if let Self::All(terms) | Self::Any(terms) = self { terms.len() } else { 1 };
        self.holds_in(&Finder::new(item, terms))
    }

    fn holds_in(&self, item: &Finder) -> bool {
        let both = |left: &Operand, right: &Operand, test: &dyn Fn(ValueRef, ValueRef) -> bool| {
            left.with_value(item, |left| {
                right.with_value(item, |right| left.zip(right).is_some_and(|(l, r)| test(l, r)))
            })
        };
        let compare = |comparator: Comparator, left: Option<ValueRef>, right: &Operand| {
            right.with_value(item, |right| comparator.holds(left, right))
        };
        match self {
            Self::Compare(comparator, left, right) => {
                left.with_value(item, |left| compare(*comparator, left, right))
            }
            Self::Between(subject, low, high) => subject.with_value(item, |value| {
                compare(Comparator::GreaterOrEqual, value, low)
                    && compare(Comparator::LessOrEqual, value, high)
            }),
            Self::In(subject, candidates) => subject.with_value(item, |value| {
                candidates.iter().any(|candidate| compare(Comparator::Equal, value, candidate))
            }),
            Self::Exists(subject) => subject.with_value(item, |value| value.is_some()),
            Self::NotExists(subject) => subject.with_value(item, |value| value.is_none()),
            Self::HasType(subject, name) => {
                both(subject, name, &|value, name| name.as_str() == Some(value.kind.name()))
            }
            Self::BeginsWith(subject, prefix) => both(subject, prefix, &|value, prefix| {
                is_text(value.kind) && value.kind == prefix.kind && value.payload.starts_with(prefix.payload)
            }),
            Self::Contains(subject, part) => both(subject, part, &contains),
            Self::Not(inner) => !inner.holds_in(item),
            Self::All(terms) => terms.iter().all(|term| term.holds_in(item)),
            Self::Any(terms) => terms.iter().any(|term| term.holds_in(item)),
        }
    }

    /// The terms that must all hold, however the `AND`s were grouped.
    pub fn conjuncts(&self) -> Vec<&Self> {
        match self {
            Self::All(terms) => terms.iter().flat_map(Self::conjuncts).collect(),
            single => vec![single],
        }
    }

    /// Every path that the condition reads.
    pub fn paths(&self) -> Vec<&Path> {
        let mut paths = Vec::new();
        self.visit(&mut |term| paths.extend(term.operands().filter_map(Operand::path)));
        paths
    }

    pub(super) fn operator_count(&self) -> usize {
        let mut count = 0;
        self.visit(&mut |term| {
            count += match term {
                Self::All(terms) | Self::Any(terms) => terms.len() - 1,
                _ => 1 + term.operands().filter(|operand| matches!(operand, Operand::Size(_))).count(),
            };
        });
        count
    }

    fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a Self)) {
        visitor(self);
        match self {
            Self::Not(inner) => inner.visit(visitor),
            Self::All(terms) | Self::Any(terms) => terms.iter().for_each(|term| term.visit(visitor)),
            _ => {}
        }
    }

    fn operands(&self) -> impl Iterator<Item = &Operand> {
        let (fixed, listed): (_, &[Operand]) = match self {
            Self::Compare(_, a, b) | Self::HasType(a, b) | Self::BeginsWith(a, b) | Self::Contains(a, b) => {
                ([Some(a), Some(b), None], &[])
            }
            Self::Between(a, b, c) => ([Some(a), Some(b), Some(c)], &[]),
            Self::In(a, list) => ([Some(a), None, None], list),
            Self::Exists(a) | Self::NotExists(a) => ([Some(a), None, None], &[]),
            Self::Not(_) | Self::All(_) | Self::Any(_) => ([None; 3], &[]),
        };
        fixed.into_iter().flatten().chain(listed)
    }

    /// DynamoDB's name for the outermost operator or function.
    pub(crate) fn operator(&self) -> &'static str {
        match self {
            Self::Compare(comparator, ..) => comparator.symbol(),
            Self::Between(..) => "BETWEEN",
            Self::In(..) => "IN",
            Self::Exists(_) => "attribute_exists",
            Self::NotExists(_) => "attribute_not_exists",
            Self::HasType(..) => "attribute_type",
            Self::BeginsWith(..) => "begins_with",
            Self::Contains(..) => "contains",
            Self::Not(_) => "NOT",
            Self::All(_) => "AND",
            Self::Any(_) => "OR",
        }
    }

    /// Refuses operands with which the outermost operator could never hold.
    pub fn checked(self) -> Result<Self> {
        let operator = self.operator();
        let require = |suits: fn(Kind) -> bool| {
            self.operands().try_for_each(|operand| operand.require(operator, suits))
        };
        match &self {
            Self::Compare(Comparator::Equal | Comparator::NotEqual, ..) => {}
            Self::Compare(..) => require(Kind::is_ordered)?,
            Self::Between(_, low, high) => {
                require(Kind::is_ordered)?;
                if let (Operand::Value(low), Operand::Value(high)) = (low, high) {
                    check_bounds(low.view(), high.view())?;
                }
            }
            Self::In(_, candidates) if candidates.len() > MAX_IN_OPERANDS => {
                refuse!(
                    "The IN operator is provided with too many operands; number of operands: {}",
                    candidates.len()
                )
            }
            Self::Exists(subject) | Self::NotExists(subject) if !matches!(subject, Operand::Path(_)) => {
                refuse!("Operator or function requires a document path; operator or function: {operator}")
            }
            Self::HasType(_, Operand::Path(_)) => {
                return Err(incorrect_operand(operator, "{NS,SS,L,BS,N,M,B,BOOL,NULL,S}"));
            }
            Self::HasType(_, name) => {
                name.require(operator, |kind| kind == Kind::S)?;
                if let Operand::Value(name) = name
                    && Kind::from_name(name.view().payload).is_none()
                {
                    refuse!(
                        "Invalid attribute type name found; type: {}, valid types: {{B,NULL,SS,BOOL,L,BS,N,NS,S,M}}",
                        name.view().as_str().unwrap_or_default()
                    );
                }
            }
            Self::BeginsWith(..) => require(is_text)?,
            _ => {}
        }
        let mut operands = self.operands();
        if let Some(first @ Operand::Path(path)) = operands.next()
            && operands.any(|other| other == first)
        {
            refuse!(
                "The first operand must be distinct from the remaining operands for this operator or function; \
                 operator: {operator}, first operand: {path}"
            );
        }
        drop(operands);
        Ok(self)
    }
}

fn is_text(kind: Kind) -> bool {
    matches!(kind, Kind::S | Kind::B)
}

fn contains(whole: ValueRef, part: ValueRef) -> bool {
    if is_text(whole.kind) {
        whole.kind == part.kind && memchr::memmem::find(whole.payload, part.payload).is_some()
    } else {
        whole.members().chain(whole.elements()).any(|candidate| candidate == part)
    }
}

fn check_bounds(low: ValueRef, high: ValueRef) -> Result<()> {
    let requirement = match low.compare(high) {
        None => "same data type for lower and upper bounds",
        Some(Ordering::Greater) => "upper bound to be greater than or equal to lower bound",
        Some(_) => return Ok(()),
    };
    let shown = |bound: ValueRef| match bound.as_binary() {
        Some(bytes) => format!("{{B:{}}}", base64_simd::STANDARD.encode_to_string(bytes)),
        None => format!("{{{}:{}}}", bound.kind, String::from_utf8_lossy(bound.payload)),
    };
    refuse!(
        "The BETWEEN operator requires {requirement}; lower bound operand: AttributeValue: {}, \
         upper bound operand: AttributeValue: {}",
        shown(low),
        shown(high)
    )
}
