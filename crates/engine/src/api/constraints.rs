//! The checks of the service model: presence, length, range, pattern and enumeration.
//!
//! DynamoDB makes them all before any other, and reports them together.

use std::{fmt::Display, ops::RangeInclusive};

use ebbdb_model::{Name, json::refusal, refuse};
use serde::{
    Deserialize, Deserializer,
    de::{SeqAccess, Visitor},
};

use super::choice::Choice;
use crate::Result;

const MAX_LIST_MEMBERS: usize = 65_536;
/// So that a reply is not many times the size of its request.
const MAX_REPORTED: usize = 100;

/// The account in every ARN. It is the one that AWS uses in its examples.
pub(super) const ACCOUNT: &str = "123456789012";

/// A table's name or ARN as a request gives it, which may be missing or invalid.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct TableName(Option<Name>);

impl From<&str> for TableName {
    fn from(name: &str) -> Self {
        Self(Some(name.into()))
    }
}

impl TableName {
    /// As it was sent, which is how replies echo it.
    pub fn as_sent(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }

    /// The name of the table, whatever region and account an ARN says.
    pub fn as_str(&self) -> &str {
        table_in_arn(self.as_sent()).unwrap_or(self.as_sent())
    }

    pub(super) fn is_missing(&self) -> bool {
        self.0.is_none()
    }

    /// For requests about one table, where DynamoDB reports a bad name by itself.
    pub(super) fn checked(&self) -> Result<&str> {
        Constraints::default().table_name("tableName", self).finish().map(|()| self.as_str())
    }
}

/// What follows `table/` in a DynamoDB ARN.
pub(super) fn table_in_arn(arn: &str) -> Option<&str> {
    let mut parts = arn.strip_prefix("arn:")?.splitn(5, ':');
    parts.nth(1).filter(|service| *service == "dynamodb")?;
    parts.nth(2)?.strip_prefix("table/")
}

pub(super) fn table_arn(region: &str, table: &str) -> String {
    format!("arn:aws:dynamodb:{region}:{ACCOUNT}:table/{table}")
}

#[derive(Default)]
pub(super) struct Constraints(Vec<String>);

impl Constraints {
    /// `value` is shown as it is, so it carries its own quotes and trailing space, or is empty.
    pub fn fail(&mut self, value: impl Display, path: impl Display, rule: impl Display) -> &mut Self {
        if self.0.len() < MAX_REPORTED {
            self.0.push(format!("Value {value}at '{path}' failed to satisfy constraint: {rule}"));
        }
        self
    }

    fn demand(
        &mut self,
        met: bool,
        value: impl Display,
        path: impl Display,
        rule: impl Display,
    ) -> &mut Self {
        if met {
            self
        } else {
            self.fail(format_args!("'{value}' "), path, format_args!("Member must {rule}"))
        }
    }

    pub fn required<T>(&mut self, path: impl Display, value: &Option<T>) -> &mut Self {
        if value.is_some() { self } else { self.fail("null ", path, "Member must not be null") }
    }

    pub fn choice<C: Choice>(&mut self, path: impl Display, value: &Option<C>) -> &mut Self {
        let Some(unknown) = value.as_ref().and_then(C::unknown) else { return self };
        self.demand(false, unknown, path, format_args!("satisfy enum value set: [{}]", C::VALUES.join(", ")))
    }

    pub fn required_choice<C: Choice>(&mut self, path: impl Display, value: &Option<C>) -> &mut Self {
        self.required(&path, value).choice(&path, value)
    }

    pub fn range(
        &mut self,
        path: impl Display,
        value: Option<i64>,
        allowed: RangeInclusive<i64>,
    ) -> &mut Self {
        let (Some(value), (min, max)) = (value, allowed.into_inner()) else { return self };
        self.demand(value >= min, value, &path, format_args!("have value greater than or equal to {min}"));
        self.demand(value <= max, value, &path, format_args!("have value less than or equal to {max}"))
    }

    pub fn positive(&mut self, path: impl Display, value: Option<i64>) -> &mut Self {
        self.range(path, value, 1..=i64::MAX)
    }

    pub fn length(
        &mut self,
        path: impl Display,
        shown: impl Display,
        length: usize,
        allowed: RangeInclusive<usize>,
    ) -> &mut Self {
        let (min, max) = allowed.into_inner();
        self.demand(length >= min, &shown, &path, format_args!("have length greater than or equal to {min}"));
        self.demand(length <= max, &shown, &path, format_args!("have length less than or equal to {max}"))
    }

    /// DynamoDB echoes the whole list; its length says as much.
    pub fn list<T>(
        &mut self,
        path: impl Display,
        list: &Option<Vec<T>>,
        allowed: RangeInclusive<usize>,
    ) -> &mut Self {
        match list.as_ref().map(Vec::len) {
            None => self,
            Some(0) => self.length(path, "[]", 0, allowed),
            Some(length) => self.length(path, format_args!("[{length} members]"), length, allowed),
        }
    }

    pub fn required_list<T>(
        &mut self,
        path: impl Display,
        list: &Option<Vec<T>>,
        allowed: RangeInclusive<usize>,
    ) -> &mut Self {
        self.required(&path, list).list(&path, list, allowed)
    }

    pub fn text(
        &mut self,
        path: impl Display,
        text: &Option<String>,
        allowed: RangeInclusive<usize>,
    ) -> &mut Self {
        let Some(text) = text else { return self };
        self.length(path, text, text.chars().count(), allowed)
    }

    pub fn required_text(
        &mut self,
        path: impl Display,
        text: &Option<String>,
        allowed: RangeInclusive<usize>,
    ) -> &mut Self {
        self.required(&path, text).text(&path, text, allowed)
    }

    /// The name of a table or an index.
    pub fn name(&mut self, path: impl Display, name: Option<&str>) -> &mut Self {
        let Some(name) = name else { return self };
        let plain = !name.is_empty()
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
        self.length(&path, name, name.chars().count(), 3..=255);
        self.demand(plain, name, &path, "satisfy regular expression pattern: [a-zA-Z0-9_.-]+")
    }

    pub fn table_name(&mut self, path: impl Display, name: &TableName) -> &mut Self {
        match name.0.as_deref() {
            None => self.required(path, &name.0),
            Some("") => self.length(path, "", 0, 1..=1024),
            Some(_) => self.name(path, Some(name.as_str())),
        }
    }

    pub fn finish(&mut self) -> Result<()> {
        match self.0.len() {
            0 => Ok(()),
            1 => refuse!("1 validation error detected: {}", self.0[0]),
            count => refuse!("{count} validation errors detected: {}", self.0.join("; ")),
        }
    }
}

/// The members of an optional list, numbered from 1 as DynamoDB's paths number them.
pub(super) fn numbered<T>(list: &Option<Vec<T>>) -> impl Iterator<Item = (usize, &T)> {
    (1..).zip(list.iter().flatten())
}

/// Reads a list, but stops past any length that an operation accepts: each `{}` of a long one can
/// take a hundred times its size in memory.
pub(super) fn bounded_list<'de, D, T>(json: D) -> Result<Option<Vec<T>>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    struct List<T>(Vec<T>);

    impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
        fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
            json.deserialize_seq(Self(Vec::new()))
        }
    }

    impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
        type Value = Self;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'de>>(mut self, mut members: A) -> Result<Self, A::Error> {
            while let Some(member) = members.next_element()? {
                if self.0.len() == MAX_LIST_MEMBERS {
                    return Err(refusal(format_args!(
                        "A list parameter has more than {MAX_LIST_MEMBERS} members"
                    )));
                }
                self.0.push(member);
            }
            Ok(self)
        }
    }

    Ok(Option::<List<T>>::deserialize(json)?.map(|list| list.0))
}
