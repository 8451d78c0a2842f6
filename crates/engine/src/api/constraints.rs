//! The checks of the service model: presence, length, range, pattern and enumeration.
//!
//! DynamoDB makes them all before any other, and reports them together.

use std::{fmt::Display, ops::RangeInclusive};

use ebbdb_model::{Name, echo::quote, json::Bounded, refuse};
use serde::Deserialize;

use super::{AttributeValueUpdate, KeysAndAttributes, LegacyCondition, choice::Choice};
use crate::Result;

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
            let (value, path) = (quote(value), quote(path));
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

// The values of map parameters. Their own collections are bounded where they are declared.
impl Bounded<'_> for AttributeValueUpdate {}
impl Bounded<'_> for KeysAndAttributes {}
impl Bounded<'_> for LegacyCondition {}

#[cfg(test)]
mod tests {
    use ebbdb_model::json::decode;
    use serde::de::DeserializeOwned;

    use crate::api::*;

    /// `member` that many times, with its number in place of `@`.
    fn many(count: usize, member: &str) -> String {
        Vec::from_iter((0..count).map(|number| member.replace('@', &number.to_string()))).join(",")
    }

    /// What is wrong with `request` once `members` take the place of its `@`.
    fn fault<R: DeserializeOwned>(request: &str, members: &str) -> Option<String> {
        decode::<R>(request.replace('@', members).as_bytes()).err().map(|error| error.to_string())
    }

    #[test]
    fn tiny_members_cannot_add_up_to_much_memory() {
        let keys = format!(r#""@": {{"Keys": [{}]}}"#, many(50_000, "{}"));
        let faults = [
            fault::<Scan>(r#"{"ScanFilter": {@}}"#, &many(200_000, r#""@": {}"#)),
            fault::<Scan>(r#"{"ExpressionAttributeNames": {@}}"#, &many(400_000, r#""": """#)),
            fault::<Scan>(r#"{"ExpressionAttributeValues": {@}}"#, &many(400_000, r#""": {"S": ""}"#)),
            fault::<BatchGetItem>(r#"{"RequestItems": {@}}"#, &many(20, &keys)),
            fault::<BatchWriteItem>(r#"{"RequestItems": {@}}"#, &many(100_000, r#""@": [{}]"#)),
            fault::<TransactWriteItems>(
                r#"{"TransactItems": [@]}"#,
                &many(60_000, r#"{"Put": {}, "Update": {}}"#),
            ),
        ];
        for (case, fault) in faults.into_iter().enumerate() {
            assert_eq!(
                fault.as_deref(),
                Some("The request's lists and maps have too many members"),
                "{case}"
            );
        }
        let policy = fault::<UpdateExpiryPolicy>(r#"{"ExpiryPolicy": {"Removal": [@]}}"#, &many(40_000, "0"));
        assert!(policy.unwrap().contains("longer than 65536 bytes"));
    }

    #[test]
    fn the_widest_valid_requests_are_within_the_budget() {
        let statement = format!(r#"{{"Parameters": [{}]}}"#, many(4096, r#"{"S": ""}"#));
        assert_eq!(
            fault::<ExecuteTransaction>(r#"{"TransactStatements": [@]}"#, &many(100, &statement)),
            None
        );
        let every_attribute = many(140_000, r#""@": {"Value": {"S": ""}}"#);
        assert_eq!(fault::<UpdateItem>(r#"{"AttributeUpdates": {@}}"#, &every_attribute), None);
        assert_eq!(fault::<UpdateItem>(r#"{"Expected": {@}}"#, &every_attribute), None);
    }

    #[test]
    fn a_complaint_about_a_long_value_still_names_the_rule() {
        let error = TableName::from("t".repeat(100_000).as_str()).checked().unwrap_err().to_string();
        assert!(error.len() < 10_000 && error.ends_with("less than or equal to 255"));
    }
}
