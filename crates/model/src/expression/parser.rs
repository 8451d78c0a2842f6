//! The grammar of DynamoDB's expressions.
//!
//! It is written out by hand because DynamoDB's errors quote the tokens around a mistake.

use std::sync::LazyLock;

use super::{
    Action, Comparator, Condition, Formula, Operand, Path, Placeholders, Projection, Step, Update,
    condition::incorrect_operand,
};
use crate::{
    Invalid, Kind, Name, Result, Value, refuse,
    syntax::{Class, Grammar, Tokens, digits_length, symbol_length, word_length},
};

const MAX_OPERATORS: usize = 300;
const CONDITION_FUNCTIONS: [&str; 5] =
    ["attribute_exists", "attribute_not_exists", "attribute_type", "begins_with", "contains"];
const UPDATE_FUNCTIONS: [&str; 2] = ["if_not_exists", "list_append"];
/// Where a name belongs, these are a syntax error rather than a reserved word.
const KEYWORDS: [&str; 8] = ["AND", "OR", "NOT", "BETWEEN", "IN", "SET", "ADD", "DELETE"];

/// The list in DynamoDB's developer guide, in upper case and in order.
static RESERVED_WORDS: LazyLock<Vec<&str>> =
    LazyLock::new(|| include_str!("reserved_words.txt").split_ascii_whitespace().collect());

fn is_reserved(word: &str) -> bool {
    let upper_case = word.bytes().map(|byte| byte.to_ascii_uppercase());
    RESERVED_WORDS.binary_search_by(|reserved| reserved.bytes().cmp(upper_case.clone())).is_ok()
}

fn classify(text: &str) -> (Class, usize) {
    let bytes = text.as_bytes();
    match bytes[0] {
        b'a'..=b'z' | b'A'..=b'Z' => (Class::Word, word_length(bytes)),
        b'0'..=b'9' => (Class::Number, digits_length(bytes)),
        sigil @ (b'#' | b':') if word_length(&bytes[1..]) > 0 => {
            (if sigil == b'#' { Class::Name } else { Class::Value }, 1 + word_length(&bytes[1..]))
        }
        _ => (Class::Symbol, symbol_length(text, &["<>", "<=", ">="])),
    }
}

pub(super) struct Parser<'a, 'p, 'r> {
    tokens: Tokens<'a>,
    placeholders: &'p mut Placeholders<'r>,
    /// A mistake of meaning, held back because a syntax error further on comes first.
    deferred: Option<Invalid>,
    /// Where the latest pair of parentheses began and ended.
    last_group: (usize, usize),
    update_operators: usize,
}

impl<'a> Grammar<'a> for Parser<'a, '_, '_> {
    fn tokens(&mut self) -> &mut Tokens<'a> {
        &mut self.tokens
    }

    fn unexpected(&self) -> Invalid {
        let (before, token, after) = (self.tokens.at(-1), self.tokens.peek(), self.tokens.at(1));
        let shown = if token.class == Class::End { "<EOF>" } else { token.text };
        let near = self.tokens.source[before.start..after.end()].trim_ascii_end();
        Invalid(format!("Syntax error; token: \"{shown}\", near: \"{near}\""))
    }

    fn at_group(&mut self) -> bool {
        self.tokens.peek().is("(") && !self.group_is_operand()
    }

    fn close_group(&mut self, opened_at: usize) -> Result<()> {
        let closed_at = self.tokens.position;
        self.expect(")")?;
        if self.last_group == (opened_at + 1, closed_at - 1) {
            self.defer(Invalid::new("The expression has redundant parentheses;"));
        }
        self.last_group = (opened_at, closed_at);
        Ok(())
    }

    fn predicate(&mut self) -> Result<Condition> {
        let condition = if self.tokens.at_call() && CONDITION_FUNCTIONS.contains(&self.tokens.peek().text) {
            self.condition_function()?
        } else {
            self.comparison()?
        };
        let checked = condition.checked();
        Ok(self.or_defer(checked, || Condition::All(Vec::new())))
    }
}

impl<'a, 'p, 'r> Parser<'a, 'p, 'r> {
    pub fn new(text: &'a str, placeholders: &'p mut Placeholders<'r>) -> Self {
        let tokens = Tokens::new(text, classify);
        Self { tokens, placeholders, deferred: None, last_group: (0, 0), update_operators: 0 }
    }

    pub fn whole_condition(&mut self) -> Result<Condition> {
        let condition = self.condition()?;
        self.finish()?;
        check_operator_count(condition.operator_count())?;
        Ok(condition)
    }

    pub fn whole_projection(&mut self) -> Result<Projection> {
        let paths = self.separated(",", Self::path)?;
        self.finish()?;
        Projection::new(paths)
    }

    pub fn whole_update(&mut self) -> Result<Update> {
        let mut unused = vec!["SET", "REMOVE", "ADD", "DELETE"];
        let mut actions = Vec::new();
        while actions.is_empty() || self.tokens.peek().class != Class::End {
            let Some(clause) = ["SET", "REMOVE", "ADD", "DELETE"].into_iter().find(|clause| self.eat(clause))
            else {
                return Err(self.unexpected());
            };
            if !unused.contains(&clause) {
                refuse!("The \"{clause}\" section can only be used once in an update expression;");
            }
            unused.retain(|other| *other != clause);
            actions.extend(self.separated(",", |parser| Ok((parser.path()?, parser.action(clause)?)))?);
        }
        self.finish()?;
        check_operator_count(self.update_operators)?;
        Update::new(actions)
    }

    fn finish(&mut self) -> Result<()> {
        self.expect_end()?;
        self.deferred.take().map_or(Ok(()), Err)
    }

    fn defer(&mut self, mistake: Invalid) {
        self.deferred.get_or_insert(mistake);
    }

    fn or_defer<T>(&mut self, result: Result<T>, stand_in: impl FnOnce() -> T) -> T {
        result.unwrap_or_else(|mistake| {
            self.defer(mistake);
            stand_in()
        })
    }

    fn group<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let opened_at = self.tokens.position;
        self.tokens.advance();
        let parsed = self.nested(inner)?;
        self.close_group(opened_at).map(|()| parsed)
    }

    /// Whether the parenthesis that comes next is around an operand, as in `(a) = :v`.
    fn group_is_operand(&self) -> bool {
        let mut open = 0;
        for offset in 0.. {
            let token = self.tokens.at(offset);
            open += i32::from(token.text == "(") - i32::from(token.text == ")");
            if open == 0 || token.class == Class::End {
                let next = self.tokens.at(offset + 1);
                return Comparator::from_symbol(next.text).is_some() || next.is("BETWEEN") || next.is("IN");
            }
        }
        false
    }

    fn comparison(&mut self) -> Result<Condition> {
        let subject = self.operand()?;
        if let Some(comparator) = Comparator::from_symbol(self.tokens.peek().text) {
            self.tokens.advance();
            Ok(Condition::Compare(comparator, subject, self.operand()?))
        } else if self.eat("BETWEEN") {
            let low = self.operand()?;
            self.expect("AND")?;
            Ok(Condition::Between(subject, low, self.operand()?))
        } else if self.eat("IN") {
            Ok(Condition::In(subject, self.arguments(Self::operand)?))
        } else if matches!(subject, Operand::Size(_)) {
            Err(misplaced_function("size"))
        } else {
            Err(self.unexpected())
        }
    }

    fn condition_function(&mut self) -> Result<Condition> {
        let function = self.tokens.peek().text;
        let condition = self.named_condition(function, Self::operand).ok_or_else(|| self.unexpected())??;
        if Comparator::from_symbol(self.tokens.peek().text).is_some() {
            return Err(misplaced_function(function));
        }
        Ok(condition)
    }

    fn operand(&mut self) -> Result<Operand> {
        let token = self.tokens.peek();
        match token.text {
            "(" => self.group(Self::operand),
            _ if token.class == Class::Value => self.value().map(Operand::Value),
            _ if !self.tokens.at_call() => self.path().map(Operand::Path),
            "size" => {
                let [subject] = self.call(Self::operand)?;
                let sized =
                    subject.require("size", |kind| !matches!(kind, Kind::N | Kind::Bool | Kind::Null));
                self.or_defer(sized, || ());
                Ok(Operand::Size(Box::new(subject)))
            }
            function if CONDITION_FUNCTIONS.contains(&function) => Err(misplaced_function(function)),
            function if UPDATE_FUNCTIONS.contains(&function) => {
                refuse!("The function is not allowed in a condition expression; function: {function}")
            }
            function => refuse!("Invalid function name; function: {function}"),
        }
    }

    fn action(&mut self, clause: &str) -> Result<Action> {
        match clause {
            "REMOVE" => return Ok(Action::Remove),
            "SET" => return self.expect("=").and_then(|()| self.formula()).map(Action::Set),
            _ => {}
        }
        let value = self.value()?;
        let unfit = match value.kind() {
            Kind::SS | Kind::NS | Kind::BS => None,
            Kind::N => (clause == "DELETE").then_some("NUMBER"),
            Kind::S => Some("STRING"),
            Kind::B => Some("BINARY"),
            Kind::Bool => Some("BOOLEAN"),
            Kind::Null => Some("NULL"),
            Kind::L => Some("LIST"),
            Kind::M => Some("MAP"),
        };
        if let Some(kind) = unfit {
            self.defer(Invalid(format!(
                "Incorrect operand type for operator or function; operator: {clause}, operand type: {kind}, \
                 typeSet: ALLOWED_FOR_{clause}_OPERAND"
            )));
        }
        Ok(if clause == "ADD" { Action::Add(value) } else { Action::Delete(value) })
    }

    fn formula(&mut self) -> Result<Formula> {
        let left = self.term()?;
        let Some(operator) = ["+", "-"].into_iter().find(|operator| self.eat(operator)) else {
            return Ok(left);
        };
        let operands = [left, self.term()?];
        let operands = self.binary(operator, Kind::N, operands);
        Ok(if operator == "+" { Formula::Sum(operands) } else { Formula::Difference(operands) })
    }

    fn binary(&mut self, operator: &str, required: Kind, operands: [Formula; 2]) -> Box<[Formula; 2]> {
        self.update_operators += 1;
        for operand in &operands {
            if let Formula::Value(value) = operand
                && value.kind() != required
            {
                self.defer(incorrect_operand(operator, value.kind()));
            }
        }
        Box::new(operands)
    }

    fn term(&mut self) -> Result<Formula> {
        let token = self.tokens.peek();
        match token.text {
            "(" => self.group(Self::formula),
            _ if token.class == Class::Value => self.value().map(Formula::Value),
            _ if !self.tokens.at_call() => self.path().map(Formula::Path),
            "if_not_exists" => {
                self.update_operators += 1;
                Formula::if_not_exists(self.call(Self::term)?)
            }
            "list_append" => {
                let operands = self.call(Self::term)?;
                if operands.iter().any(|operand| matches!(operand, Formula::ListAppend(_))) {
                    self.defer(misplaced_function("list_append"));
                }
                Ok(Formula::ListAppend(self.binary("list_append", Kind::L, operands)))
            }
            function if function == "size" || CONDITION_FUNCTIONS.contains(&function) => {
                refuse!("The function is not allowed in an update expression; function: {function}")
            }
            function => refuse!("Invalid function name; function: {function}"),
        }
    }

    fn value(&mut self) -> Result<Value> {
        if self.tokens.peek().class != Class::Value {
            return Err(self.unexpected());
        }
        let value = self.placeholders.value(self.tokens.advance().text);
        Ok(self.or_defer(value, Value::null))
    }

    fn path(&mut self) -> Result<Path> {
        let mut path = Path::top_level(self.name()?);
        loop {
            if self.eat(".") {
                path.steps.push(Step::Field(self.name()?));
            } else if self.eat("[") {
                path.steps.push(Step::Index(self.list_index()?));
            } else {
                return Ok(path);
            }
        }
    }

    fn name(&mut self) -> Result<Name> {
        let token = self.tokens.peek();
        let name = match token.class {
            Class::Name => self.placeholders.name(token.text),
            Class::Word if !is_reserved(token.text) => Ok(token.text.into()),
            Class::Word if !KEYWORDS.iter().any(|keyword| token.is(keyword)) => Err(Invalid(format!(
                "Attribute name is a reserved keyword; reserved keyword: {}",
                token.text
            ))),
            _ => return Err(self.unexpected()),
        };
        self.tokens.advance();
        Ok(self.or_defer(name, Name::default))
    }
}

fn misplaced_function(function: &str) -> Invalid {
    Invalid(format!("The function is not allowed to be used this way in an expression; function: {function}"))
}

fn check_operator_count(count: usize) -> Result<()> {
    if count > MAX_OPERATORS {
        refuse!("The expression contains too many operators; operator count: {count}");
    }
    Ok(())
}
