//! A request's `#name` and `:value` placeholders, and the way in to the parser.

use std::collections::BTreeMap;

use super::{Condition, Projection, Update, parser::Parser};
use crate::{Invalid, Name, Result, Value, item, refuse, syntax::word_length};

const MAX_EXPRESSION_BYTES: usize = 4096;
const MAX_PLACEHOLDER_BYTES: usize = 255;
/// For all names and values of a request together.
const MAX_SUBSTITUTION_BYTES: usize = 2 << 20;

pub type Names = BTreeMap<Name, Name>;
pub type Values = BTreeMap<Name, Value>;

/// Parses the expressions of one request, and notes which placeholders they use.
pub struct Placeholders<'a> {
    names: Option<&'a Names>,
    values: Option<&'a Values>,
    used: smallvec::SmallVec<[&'a str; 8]>,
}

impl<'a> Placeholders<'a> {
    pub fn new(names: Option<&'a Names>, values: Option<&'a Values>) -> Result<Self> {
        let mut size = 0;
        if let Some(names) = names {
            check_keys("ExpressionAttributeNames", b'#', names)?;
            for (key, name) in names {
                item::check_name(name.as_bytes()).map_err(|reason| {
                    Invalid(format!(
                        "ExpressionAttributeNames contains invalid value: {reason} for key {key}"
                    ))
                })?;
                size += key.len() + name.len();
            }
        }
        if let Some(values) = values {
            check_keys("ExpressionAttributeValues", b':', values)?;
            size += values.iter().map(|(key, value)| key.len() + value.view().size()).sum::<usize>();
        }
        if size > MAX_SUBSTITUTION_BYTES {
            refuse!(
                "ExpressionAttributeNames and ExpressionAttributeValues together exceed the maximum size of 2 MB"
            );
        }
        Ok(Self { names, values, used: smallvec::SmallVec::new() })
    }

    /// `parameter` is the request member that holds `text`, such as `FilterExpression`.
    pub fn condition(&mut self, parameter: &str, text: &str) -> Result<Condition> {
        self.parse(parameter, text, |parser| parser.whole_condition())
    }

    pub fn update(&mut self, text: &str) -> Result<Update> {
        self.parse("UpdateExpression", text, |parser| parser.whole_update())
    }

    pub fn projection(&mut self, text: &str) -> Result<Projection> {
        self.parse("ProjectionExpression", text, |parser| parser.whole_projection())
    }

    fn parse<T>(
        &mut self,
        parameter: &str,
        text: &str,
        rule: impl FnOnce(&mut Parser) -> Result<T>,
    ) -> Result<T> {
        if text.len() > MAX_EXPRESSION_BYTES {
            refuse!(
                "Invalid {parameter}: Expression size has exceeded the maximum allowed size; expression size: {}",
                text.len()
            );
        }
        if text.is_empty() {
            refuse!("Invalid {parameter}: The expression can not be empty;");
        }
        rule(&mut Parser::new(text, self)).map_err(|reason| Invalid(format!("Invalid {parameter}: {reason}")))
    }

    pub(super) fn name(&mut self, key: &str) -> Result<Name> {
        let Some((key, name)) = self.names.and_then(|names| names.get_key_value(key)) else {
            refuse!(
                "An expression attribute name used in the document path is not defined; attribute name: {key}"
            );
        };
        self.used.push(key);
        Ok(name.clone())
    }

    pub(super) fn value(&mut self, key: &str) -> Result<Value> {
        let Some((key, value)) = self.values.and_then(|values| values.get_key_value(key)) else {
            refuse!(
                "An expression attribute value used in expression is not defined; attribute value: {key}"
            );
        };
        self.used.push(key);
        Ok(value.clone())
    }

    /// Refuses placeholders that no expression used.
    pub fn finish(mut self) -> Result<()> {
        self.used.sort_unstable();
        self.check_used("ExpressionAttributeNames", self.names)?;
        self.check_used("ExpressionAttributeValues", self.values)
    }

    fn check_used<T>(&self, parameter: &str, given: Option<&BTreeMap<Name, T>>) -> Result<()> {
        let keys = given.into_iter().flat_map(BTreeMap::keys).map(Name::as_str);
        let unused: Vec<_> = keys.filter(|key| self.used.binary_search(key).is_err()).collect();
        if !unused.is_empty() {
            refuse!("Value provided in {parameter} unused in expressions: keys: {{{}}}", unused.join(", "));
        }
        Ok(())
    }
}

fn check_keys<T>(parameter: &str, sigil: u8, given: &BTreeMap<Name, T>) -> Result<()> {
    if given.is_empty() {
        refuse!("{parameter} must not be empty");
    }
    for key in given.keys() {
        if key.len() > MAX_PLACEHOLDER_BYTES {
            refuse!("{parameter} contains invalid key: The key is too long; size of key: {}", key.len());
        }
        match key.as_bytes().split_first() {
            Some((first, rest)) if *first == sigil && !rest.is_empty() && word_length(rest) == rest.len() => {
            }
            _ => refuse!("{parameter} contains invalid key: Syntax error; key: \"{key}\""),
        }
    }
    Ok(())
}
