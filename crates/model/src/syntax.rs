//! What the expression language and PartiQL have in common: a token cursor, and the grammar of
//! `AND`, `OR`, `NOT` and function calls.

use std::mem::{replace, take};

use crate::{
    Invalid, Result,
    expression::{Condition, Operand},
};

/// DynamoDB allows 300 operators, so no valid condition nests deeper.
const MAX_NESTING: usize = 300;
/// For operands, calls and literals, which are read by recursion. Values nest only 32 deep.
const MAX_RECURSION: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Word,
    Number,
    /// Punctuation, and any character that the language does not know.
    Symbol,
    /// `#name` in an expression, `"name"` in PartiQL.
    Name,
    /// `:value` in an expression, `'text'` in PartiQL.
    Value,
    Comment,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub class: Class,
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    /// Whether this is the given symbol, or the given keyword in any letter case.
    pub fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

/// The length of the run of letters, digits and underscores that `text` begins with.
pub(crate) fn word_length(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count()
}

pub(crate) fn digits_length(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// The length of the first of `pairs` that `text` begins with, or else of its first character.
pub(crate) fn symbol_length(text: &str, pairs: &[&str]) -> usize {
    if pairs.iter().any(|pair| text.starts_with(pair)) {
        2
    } else {
        text.chars().next().map_or(0, char::len_utf8)
    }
}

pub(crate) struct Tokens<'a> {
    pub source: &'a str,
    tokens: Vec<Token<'a>>,
    pub position: usize,
    nesting: usize,
}

impl<'a> Tokens<'a> {
    /// `classify` gives the class and length of the token that its argument begins with.
    pub fn new(source: &'a str, classify: impl Fn(&str) -> (Class, usize)) -> Self {
        let mut tokens = Vec::with_capacity(16);
        let mut rest = source.trim_ascii_start();
        while !rest.is_empty() {
            let (class, length) = classify(rest);
            if class != Class::Comment {
                tokens.push(Token { class, text: &rest[..length], start: source.len() - rest.len() });
            }
            rest = rest[length..].trim_ascii_start();
        }
        Self { source, tokens, position: 0, nesting: 0 }
    }

    /// The token `offset` places from the next one, or the end.
    pub fn at(&self, offset: isize) -> Token<'a> {
        let end = Token { class: Class::End, text: "", start: self.source.len() };
        self.tokens.get(self.position.saturating_add_signed(offset)).copied().unwrap_or(end)
    }

    pub fn peek(&self) -> Token<'a> {
        self.at(0)
    }

    pub fn advance(&mut self) -> Token<'a> {
        let token = self.peek();
        self.position += 1;
        token
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.peek().is(text);
        self.position += usize::from(found);
        found
    }

    /// Whether a word and an opening parenthesis come next.
    pub fn at_call(&self) -> bool {
        self.peek().class == Class::Word && self.at(1).is("(")
    }
}

fn too_nested(limit: usize) -> Invalid {
    Invalid(format!("The expression is nested more than {limit} levels deep;"))
}

/// A condition that has been read in part.
#[derive(Default)]
struct Unfinished {
    /// Where its opening parenthesis stands among the tokens.
    opened_at: usize,
    any: Vec<Condition>,
    all: Vec<Condition>,
    /// The `NOT`s that wait for the next term.
    negations: usize,
}

fn joined(earlier: &mut Vec<Condition>, last: Condition, join: fn(Vec<Condition>) -> Condition) -> Condition {
    if earlier.is_empty() {
        return last;
    }
    earlier.push(last);
    join(take(earlier))
}

pub(crate) trait Grammar<'a>: Sized {
    fn tokens(&mut self) -> &mut Tokens<'a>;

    /// The error for a next token that does not fit.
    fn unexpected(&self) -> Invalid;

    /// A condition without `AND`, `OR`, `NOT` or parentheses at its top.
    fn predicate(&mut self) -> Result<Condition>;

    /// Whether a condition in parentheses comes next.
    fn at_group(&mut self) -> bool {
        self.tokens().peek().is("(")
    }

    /// Takes the parenthesis that closes the one at the position `_opened_at`.
    fn close_group(&mut self, _opened_at: usize) -> Result<()> {
        self.expect(")")
    }

    fn eat(&mut self, text: &str) -> bool {
        self.tokens().eat(text)
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn expect_end(&mut self) -> Result<()> {
        if self.tokens().peek().class == Class::End { Ok(()) } else { Err(self.unexpected()) }
    }

    fn separated<T>(
        &mut self,
        separator: &str,
        mut part: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut parts = vec![part(self)?];
        while self.eat(separator) {
            parts.push(part(self)?);
        }
        Ok(parts)
    }

    /// Every recursive rule goes through here.
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.tokens().nesting += 1;
        if self.tokens().nesting > MAX_RECURSION {
            return Err(too_nested(MAX_RECURSION));
        }
        let parsed = rule(self);
        self.tokens().nesting -= 1;
        parsed
    }

    /// Keeps its own stack, because 300 levels of recursion can exhaust a thread's.
    fn condition(&mut self) -> Result<Condition> {
        let (mut current, mut enclosing, mut negations) = (Unfinished::default(), Vec::new(), 0);
        loop {
            if enclosing.len().max(negations) > MAX_NESTING {
                return Err(too_nested(MAX_NESTING));
            }
            if self.eat("NOT") {
                negations += 1;
                current.negations += 1;
                continue;
            }
            if self.at_group() {
                let inner = Unfinished { opened_at: self.tokens().position, ..Unfinished::default() };
                enclosing.push(replace(&mut current, inner));
                self.tokens().advance();
                continue;
            }
            let mut term = self.predicate()?;
            loop {
                negations -= current.negations;
                term = (0..take(&mut current.negations)).fold(term, |term, _| !term);
                if self.eat("AND") {
                    break current.all.push(term);
                }
                term = joined(&mut current.all, term, Condition::All);
                if self.eat("OR") {
                    break current.any.push(term);
                }
                term = joined(&mut current.any, term, Condition::Any);
                let Some(outer) = enclosing.pop() else { return Ok(term) };
                self.close_group(replace(&mut current, outer).opened_at)?;
            }
        }
    }

    fn arguments<T>(&mut self, argument: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let arguments = self.nested(|parser| parser.separated(",", argument))?;
        self.expect(")")?;
        Ok(arguments)
    }

    fn call<T, const ARITY: usize>(&mut self, argument: fn(&mut Self) -> Result<T>) -> Result<[T; ARITY]> {
        let function = self.tokens().advance().text;
        self.arguments(argument)?.try_into().map_err(|arguments: Vec<T>| {
            Invalid(format!(
                "Incorrect number of operands for operator or function; operator or function: {function}, \
                 number of operands: {}",
                arguments.len()
            ))
        })
    }

    /// The call that comes next, if `function` is one whose result is true or false.
    fn named_condition(
        &mut self,
        function: &str,
        operand: fn(&mut Self) -> Result<Operand>,
    ) -> Option<Result<Condition>> {
        Some(match function {
            "attribute_exists" => self.call(operand).map(|[subject]| Condition::Exists(subject)),
            "attribute_not_exists" => self.call(operand).map(|[subject]| Condition::NotExists(subject)),
            "attribute_type" => self.call(operand).map(|[subject, name]| Condition::HasType(subject, name)),
            "begins_with" => {
                self.call(operand).map(|[subject, prefix]| Condition::BeginsWith(subject, prefix))
            }
            "contains" => self.call(operand).map(|[subject, part]| Condition::Contains(subject, part)),
            _ => return None,
        })
    }

    /// The rest of `[3]` after its opening bracket.
    fn list_index(&mut self) -> Result<usize> {
        let token = self.tokens().peek();
        if token.class != Class::Number {
            return Err(self.unexpected());
        }
        let index = token.text.parse::<i32>().map_err(|_| {
            Invalid(format!("List index is not within the allowable range; index: [{}]", token.text))
        })?;
        self.tokens().advance();
        self.expect("]")?;
        Ok(index as usize)
    }
}
