//! PartiQL's tokens and literal values.

use super::parser::Parser;
use crate::{
    Invalid, Item, MAX_ITEM_BYTES, Name, Result, Value, refuse,
    syntax::{Class, Grammar, Token, digits_length, symbol_length, word_length},
};

pub(super) fn classify(text: &str) -> (Class, usize) {
    let bytes = text.as_bytes();
    let unknown = (Class::Symbol, text.len());
    match bytes {
        [b'-', b'-', ..] => (Class::Comment, text.find('\n').unwrap_or(text.len())),
        [b'/', b'*', ..] => text[2..].find("*/").map_or(unknown, |end| (Class::Comment, end + 4)),
        [b'\'', ..] => quoted_length(bytes).map_or(unknown, |length| (Class::Value, length)),
        [b'"', ..] => quoted_length(bytes).map_or(unknown, |length| (Class::Name, length)),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Class::Number, number_length(bytes)),
        _ if word_length(bytes) > 0 => (Class::Word, word_length(bytes)),
        _ => (Class::Symbol, symbol_length(text, &["<<", ">>", "<>", "!=", "<=", ">="])),
    }
}

/// A quote inside quotes is written twice.
fn quoted_length(text: &[u8]) -> Option<usize> {
    let mut end = 0;
    while text.get(end) == Some(&text[0]) {
        end += 2 + memchr::memchr(text[0], &text[end + 1..])?;
    }
    Some(end)
}

fn number_length(text: &[u8]) -> usize {
    let mut end = digits_length(text);
    if text.get(end) == Some(&b'.') {
        end += 1 + digits_length(&text[end + 1..]);
    }
    match &text[end..] {
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => end + 2 + digits_length(&text[end + 2..]),
        [b'e' | b'E', b'0'..=b'9', ..] => end + 1 + digits_length(&text[end + 1..]),
        _ => end,
    }
}

pub(super) fn unquote(token: Token) -> Name {
    let (quote, inner) = (&token.text[..1], &token.text[1..token.text.len() - 1]);
    if inner.contains(quote) { inner.replace(&quote.repeat(2), quote).into() } else { inner.into() }
}

impl Parser<'_> {
    /// The literal or parameter that comes next, if one does.
    pub(super) fn literal(&mut self) -> Result<Option<Value>> {
        let token = self.tokens.peek();
        let value = if token.class == Class::Value {
            Value::from(unquote(self.tokens.advance()).as_str())
        } else if token.class == Class::Number {
            number(self.tokens.advance().text)?
        } else if (token.is("-") || token.is("+")) && self.tokens.at(1).class == Class::Number {
            number(&[self.tokens.advance().text, self.tokens.advance().text].concat())?
        } else if self.eat("TRUE") || self.eat("FALSE") {
            Value::from(token.is("TRUE"))
        } else if self.eat("NULL") {
            Value::null()
        } else if self.eat("?") {
            self.parameters.next().cloned().ok_or_else(parameter_count_mismatch)?
        } else if self.eat("[") {
            Value::list(self.enclosed("]", Self::value)?.iter().map(Value::view))
        } else if self.eat("{") {
            map(self.enclosed("}", Self::field)?)?
        } else if self.eat("<<") {
            set(&self.enclosed(">>", Self::value)?)?
        } else {
            return Ok(None);
        };
        Ok(Some(value))
    }

    pub(super) fn value(&mut self) -> Result<Value> {
        self.literal()?.ok_or_else(|| self.unexpected())
    }

    fn field(&mut self) -> Result<(String, Value)> {
        let Some(name) = self.value()?.view().as_str().map(String::from) else {
            refuse!("The name of a field must be a string");
        };
        crate::item::check_name(name.as_bytes())?;
        self.expect(":")?;
        Ok((name, self.value()?))
    }

    pub(super) fn enclosed<T>(&mut self, close: &str, part: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.eat(close) {
            return Ok(Vec::new());
        }
        let parts = self.nested(|parser| parser.separated(",", part))?;
        self.expect(close)?;
        Ok(parts)
    }
}

/// Each level of a nested literal copies the parameters within it, so their size must be bounded.
pub(super) fn check_parameters(parameters: &[Value]) -> Result<()> {
    if parameters.iter().map(|value| value.view().size()).sum::<usize>() > 5 * MAX_ITEM_BYTES {
        refuse!("Parameters together exceed the maximum size of 2 MB");
    }
    Ok(())
}

pub(super) fn parameter_count_mismatch() -> Invalid {
    Invalid::new("Number of parameters in request and statement don't match.")
}

fn number(text: &str) -> Result<Value> {
    Value::number(text).map_err(|reason| Invalid(format!("{reason} under root")))
}

fn map(mut fields: Vec<(String, Value)>) -> Result<Value> {
    fields.sort_by(|a, b| a.0.cmp(&b.0));
    if let Some(pair) = fields.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        refuse!("Duplicate keys in tuple. Key: {} under root", pair[0].0);
    }
    Ok(fields.into_iter().collect::<Item>().into())
}

fn set(members: &[Value]) -> Result<Value> {
    if members.is_empty() {
        refuse!("Empty bags are not supported");
    }
    let Some(set) = Value::set(members.iter().map(Value::view)) else {
        refuse!("Unsupported data type in Bag. DynamoDB only supports either numbers or strings in bags");
    };
    if set.view().members().count() < members.len() {
        let shown: Vec<_> =
            members.iter().map(|member| String::from_utf8_lossy(member.view().payload)).collect();
        refuse!(parameter: "Input collection [{}] contains duplicates.", shown.join(", "));
    }
    Ok(set)
}
