//! The words of a script, and their spelling in DynamoDB's JSON.

use std::collections::BTreeMap;

use ebbdb_engine::Item;
use serde_json::{Value as Json, json};

/// A value that reads as a number is a Number. Any other, or one in single quotes, is a String.
pub type Attributes = BTreeMap<String, String>;

/// `verb argument… name=value… -name… if condition`
#[derive(Clone, Default)]
pub struct Command<'a> {
    pub verb: &'a str,
    pub arguments: Vec<&'a str>,
    pub pairs: Attributes,
    pub removed: Vec<&'a str>,
    /// `exists`, `absent`, or a name, one of `=<>` and a value.
    pub condition: Option<&'a str>,
}

impl<'a> Command<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut words = text.split_whitespace();
        let mut command = Self { verb: words.next().expect("a command has a verb"), ..Self::default() };
        while let Some(word) = words.next() {
            if word == "if" {
                command.condition = words.next();
            } else if let Some((name, value)) = word.split_once('=') {
                command.pairs.insert(name.into(), value.into());
            } else if let Some(name) = word.strip_prefix('-') {
                command.removed.push(name);
            } else {
                command.arguments.push(word);
            }
        }
        command
    }

    /// The commands of a batch or a transaction.
    pub fn members(text: &'a str) -> Vec<Self> {
        text.split(';').map(Self::parse).collect()
    }

    pub fn key(&self) -> &'a str {
        self.arguments[0]
    }

    pub fn has(&self, flag: &str) -> bool {
        self.arguments.contains(&flag)
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.pairs.get(name).map(String::as_str)
    }
}

pub fn first_word(text: &str) -> (&str, &str) {
    text.split_once(' ').unwrap_or((text, ""))
}

pub fn comparison(condition: &str) -> (&str, &str, &str) {
    let at = condition.find(['=', '<', '>']).expect("a comparison");
    (&condition[..at], &condition[at..=at], &condition[at + 1..])
}

/// The key `q/a` has the sort key `a` in partition `q`. A bare `a` is in partition `p`.
pub fn split_key(key: &str) -> (&str, &str) {
    key.split_once('/').unwrap_or(("p", key))
}

pub fn is_number(value: &str) -> bool {
    value.parse::<f64>().is_ok()
}

pub fn typed(value: &str) -> Json {
    if is_number(value) { json!({"N": value}) } else { json!({"S": value.trim_matches('\'')}) }
}

pub fn typed_key(key: &str) -> Json {
    let (partition, sort) = split_key(key);
    json!({"pk": {"S": partition}, "sk": {"S": sort}})
}

/// An item's key, or nothing if that was not projected, and its other attributes.
pub fn untyped(item: &Item) -> (String, Attributes) {
    let typed: BTreeMap<String, Attributes> = serde_json::from_str(&format!("{item:?}")).unwrap();
    let plain = typed.into_iter().map(|(name, value)| (name, value.into_values().collect()));
    let mut attributes: Attributes = plain.collect();
    let key = match (attributes.remove("pk"), attributes.remove("sk").unwrap_or_default()) {
        (Some(partition), sort) if partition != "p" => format!("{partition}/{sort}"),
        (_, sort) => sort,
    };
    (key, attributes)
}

pub fn shown(attributes: Option<&Attributes>) -> String {
    let Some(attributes) = attributes else { return "absent".into() };
    let pairs: Vec<_> = attributes.iter().map(|(name, value)| format!("{name}={value}")).collect();
    format!("{{{}}}", pairs.join(" "))
}

pub fn shown_item(item: Option<&Item>) -> String {
    shown(item.map(|item| untyped(item).1).as_ref())
}

pub fn listed(entries: impl IntoIterator<Item = String>) -> String {
    let list = entries.into_iter().collect::<Vec<_>>().join(", ");
    if list.is_empty() { "nothing".into() } else { list }
}

/// Whether `answer` is `pattern`, in which `...` stands for any text.
pub fn matches(answer: &str, pattern: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once("...") else { return answer == pattern };
    let Some(rest) = answer.strip_prefix(start) else { return false };
    (0..=rest.len()).any(|skip| rest.get(skip..).is_some_and(|rest| matches(rest, pattern)))
}
