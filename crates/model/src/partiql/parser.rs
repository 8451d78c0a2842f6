//! The grammar of PartiQL statements.

use super::{
    Columns, OrderBy, Returning, Statement, Verb,
    literal::{check_parameters, classify, parameter_count_mismatch, unquote},
};
use crate::{
    Invalid, Item, Kind, Name, Result, Value,
    expression::{Action, Comparator, Condition, Formula, Operand, Path, Step, Update},
    refuse,
    syntax::{Class, Grammar, Token, Tokens},
};

/// Words that cannot be a name unless they are in double quotes.
const KEYWORDS: [&str; 20] = [
    "SELECT",
    "FROM",
    "WHERE",
    "AND",
    "OR",
    "NOT",
    "BETWEEN",
    "IN",
    "IS",
    "SET",
    "REMOVE",
    "ORDER",
    "RETURNING",
    "VALUE",
    "INSERT",
    "UPDATE",
    "DELETE",
    "LIKE",
    "MISSING",
    "INNER",
];

/// The type names that may follow `IS`.
const TYPES: [(&str, Kind); 11] = [
    ("NULL", Kind::Null),
    ("BOOL", Kind::Bool),
    ("BOOLEAN", Kind::Bool),
    ("STRING", Kind::S),
    ("NUMBER", Kind::N),
    ("NUMERIC", Kind::N),
    ("BLOB", Kind::B),
    ("LIST", Kind::L),
    ("MAP", Kind::M),
    ("STRUCT", Kind::M),
    ("TUPLE", Kind::M),
];

const LEFTOVER: &str = "Unexpected token after expression";

fn is_name(token: Token) -> bool {
    token.class == Class::Name
        || token.class == Class::Word && !KEYWORDS.iter().any(|keyword| token.is(keyword))
}

fn malformed(reason: &str) -> Invalid {
    Invalid(format!("Statement wasn't well formed, can't be processed: {reason}"))
}

pub(super) struct Parser<'a> {
    pub tokens: Tokens<'a>,
    pub parameters: std::slice::Iter<'a, Value>,
}

impl<'a> Grammar<'a> for Parser<'a> {
    fn tokens(&mut self) -> &mut Tokens<'a> {
        &mut self.tokens
    }

    fn unexpected(&self) -> Invalid {
        let (before, token) = (self.tokens.at(-1), self.tokens.peek());
        match token.class {
            Class::End if before.is("AND") || before.is("OR") => {
                malformed("Missing right-hand side expression of infix operator")
            }
            _ if before.is(".") => malformed("Invalid path dot component"),
            _ if token.is("IS") || token.is("LIKE") => malformed("Unexpected operator"),
            Class::Word if !is_name(token) => malformed("Unexpected keyword"),
            _ => malformed("Unexpected term"),
        }
    }

    fn predicate(&mut self) -> Result<Condition> {
        if self.tokens.at_call() && !self.tokens.peek().is("size") {
            let call = self.condition_function()?.checked()?;
            let Some(comparator) = self.comparator() else { return Ok(call) };
            return match (comparator, self.value()?.view().as_bool()) {
                (Comparator::Equal, Some(true)) | (Comparator::NotEqual, Some(false)) => Ok(call),
                (Comparator::Equal, Some(false)) | (Comparator::NotEqual, Some(true)) => Ok(!call),
                _ => refuse!("The result of {} can only be compared with true or false", call.operator()),
            };
        }
        let subject = self.operand()?;
        if let Some(comparator) = self.comparator() {
            return Condition::Compare(comparator, subject, self.operand()?).checked();
        }
        let is = self.eat("IS");
        let negated = self.eat("NOT");
        let test = if is { self.type_test(subject)? } else { self.membership(subject)? }.checked()?;
        Ok(if negated { !test } else { test })
    }
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, parameters: &'a [Value]) -> Self {
        Self { tokens: Tokens::new(text, classify), parameters: parameters.iter() }
    }

    pub fn whole_statement(mut self) -> Result<Statement> {
        check_parameters(self.parameters.as_slice())?;
        let statement = match self.tokens.advance() {
            token if token.is("SELECT") => self.select(),
            token if token.is("INSERT") => self.insert(),
            token if token.is("UPDATE") => self.update(false),
            token if token.is("FROM") => self.update(true),
            token if token.is("DELETE") => self.delete(),
            token if token.is("EXISTS") => self.exists(),
            _ => Err(malformed("Expected data manipulation")),
        }?;
        self.eat(";");
        let rest = self.tokens.peek().text;
        let is_unreadable = rest == "#" || rest.starts_with("/*");
        self.expect_end().map_err(|_| malformed(if is_unreadable { "" } else { LEFTOVER }))?;
        if self.parameters.len() > 0 {
            return Err(parameter_count_mismatch());
        }
        Ok(statement)
    }

    fn select(&mut self) -> Result<Statement> {
        let columns =
            if self.eat("*") { None } else { Some(Columns::new(self.separated(",", Self::column)?)?) };
        self.expect("FROM")?;
        let (table, index) = self.unaliased_source()?;
        let filter = self.filter()?;
        let mut order = Vec::new();
        if self.eat("ORDER") {
            self.expect("BY")?;
            order = self.separated(",", |parser| {
                Ok(OrderBy { attribute: parser.name()?, ascending: parser.eat("ASC") || !parser.eat("DESC") })
            })?;
        }
        Ok(Statement { table, index, verb: Verb::Select { columns, order }, filter, returning: None })
    }

    fn exists(&mut self) -> Result<Statement> {
        self.expect("(")?;
        self.expect("SELECT")?;
        let select = self.select()?;
        self.expect(")")?;
        Ok(Statement { verb: Verb::Exists, ..select })
    }

    fn insert(&mut self) -> Result<Statement> {
        self.expect("INTO")?;
        let (table, None) = self.source()? else {
            refuse!("FROM clause may only contain a single table name in data manipulation statements");
        };
        self.expect("VALUE").map_err(|_| malformed(LEFTOVER))?;
        let value = self.value()?;
        if value.kind() != Kind::M {
            refuse!("Unsupported operation: Inserting a value that is not a tuple is not supported");
        }
        let item = Item::from_attributes(value.view().fields());
        item.check_shape()?;
        if self.tokens.peek().is("RETURNING") {
            refuse!("RETURNING is not supported in INSERT");
        }
        Ok(Statement { table, index: None, verb: Verb::Insert(item), filter: None, returning: None })
    }

    fn update(&mut self, filter_first: bool) -> Result<Statement> {
        let table = self.written_table()?;
        let early_filter = if filter_first { self.filter()? } else { None };
        let mut actions = Vec::new();
        loop {
            if self.eat("SET") {
                actions.extend(self.separated(",", Self::assignment)?);
            } else if self.eat("REMOVE") {
                actions.extend(self.separated(",", |parser| Ok((parser.path()?, Action::Remove)))?);
            } else if actions.is_empty() {
                return Err(malformed("Expected data manipulation"));
            } else {
                break;
            }
        }
        let filter = if filter_first { early_filter } else { self.filter()? };
        let verb = Verb::Update(Update::new(actions)?);
        Ok(Statement { table, index: None, verb, filter, returning: self.returning()? })
    }

    fn delete(&mut self) -> Result<Statement> {
        self.expect("FROM")?;
        if !is_name(self.tokens.peek()) {
            return Err(malformed("Expected identifier for simple path"));
        }
        let (table, filter, returning) = (self.written_table()?, self.filter()?, self.returning()?);
        if let Some(Returning { all, new }) = returning.filter(|returning| returning.new || !returning.all) {
            refuse!(
                "Invalid returning clause: RETURNING {} {} *. Only RETURNING ALL OLD * is allowed in DELETE \
                 statements.",
                if all { "ALL" } else { "MODIFIED" },
                if new { "NEW" } else { "OLD" }
            );
        }
        Ok(Statement { table, index: None, verb: Verb::Delete, filter, returning })
    }

    /// A table, and perhaps one of its indexes.
    fn source(&mut self) -> Result<(String, Option<String>)> {
        let mut parts = self.separated(".", Self::name)?.into_iter().map(String::from);
        if parts.len() > 2 {
            refuse!("A path may contain at most 2 components in the FROM clause");
        }
        Ok((parts.next().unwrap_or_default(), parts.next()))
    }

    fn unaliased_source(&mut self) -> Result<(String, Option<String>)> {
        let source = self.source()?;
        if is_name(self.tokens.peek()) && !self.tokens.peek().is("LIMIT") {
            refuse!("Aliasing is not supported");
        }
        Ok(source)
    }

    fn written_table(&mut self) -> Result<String> {
        let (table, None) = self.unaliased_source()? else {
            refuse!("This operation is not supported on an index")
        };
        Ok(table)
    }

    fn filter(&mut self) -> Result<Option<Condition>> {
        self.eat("WHERE").then(|| self.condition()).transpose()
    }

    fn returning(&mut self) -> Result<Option<Returning>> {
        if !self.eat("RETURNING") {
            return Ok(None);
        }
        let mut either =
            |first, second| if self.eat(first) { Ok(true) } else { self.expect(second).map(|()| false) };
        let returning = Returning { all: either("ALL", "MODIFIED")?, new: either("NEW", "OLD")? };
        self.expect("*").map(|()| Some(returning))
    }

    fn assignment(&mut self) -> Result<(Path, Action)> {
        let target = self.path()?;
        self.expect("=")?;
        let function = self.tokens.peek();
        if !(self.tokens.at_call() && (function.is("set_add") || function.is("set_delete"))) {
            return Ok((target, Action::Set(self.formula()?)));
        }
        let (name, argument) = (function.text.to_ascii_uppercase(), self.tokens.at(2));
        match self.call(Self::operand)? {
            [first, _] if first != Operand::Path(target.clone()) => {
                refuse!(
                    "The first argument to {name} must equal the assignment value at {}",
                    self.place(function)
                )
            }
            [_, Operand::Value(set)] if set.kind().member().is_some() => {
                Ok((target, if function.is("set_add") { Action::Add(set) } else { Action::Delete(set) }))
            }
            _ => refuse!(
                "The second argument to {name} must be a value with type SET at {}",
                self.place(argument)
            ),
        }
    }

    fn formula(&mut self) -> Result<Formula> {
        let left = self.term()?;
        Ok(if self.eat("+") {
            Formula::Sum(Box::new([left, self.term()?]))
        } else if self.eat("-") {
            Formula::Difference(Box::new([left, self.term()?]))
        } else {
            left
        })
    }

    fn term(&mut self) -> Result<Formula> {
        let token = self.tokens.peek();
        if self.eat("(") {
            let inner = self.nested(Self::formula)?;
            self.expect(")").map(|()| inner)
        } else if !self.tokens.at_call() {
            self.literal()?.map_or_else(|| self.path().map(Formula::Path), |value| Ok(Formula::Value(value)))
        } else if token.is("list_append") {
            Ok(Formula::ListAppend(Box::new(self.call(Self::term)?)))
        } else if token.is("if_not_exists") {
            Formula::if_not_exists(self.call(Self::term)?)
        } else {
            Err(self.unrecognized_function())
        }
    }

    fn comparator(&mut self) -> Option<Comparator> {
        let symbol = self.tokens.peek().text;
        let comparator = Comparator::from_symbol(if symbol == "!=" { "<>" } else { symbol })?;
        self.tokens.advance();
        Some(comparator)
    }

    fn type_test(&mut self, subject: Operand) -> Result<Condition> {
        if self.eat("MISSING") {
            return Ok(Condition::NotExists(subject));
        }
        let (_, kind) = TYPES
            .into_iter()
            .find(|(name, _)| self.eat(name))
            .ok_or_else(|| malformed("Expected type name"))?;
        Ok(Condition::HasType(subject, Operand::Value(kind.name().into())))
    }

    fn membership(&mut self, subject: Operand) -> Result<Condition> {
        if self.eat("BETWEEN") {
            let low = self.operand()?;
            self.expect("AND")?;
            return Ok(Condition::Between(subject, low, self.operand()?));
        }
        self.expect("IN")?;
        let close = if self.eat("[") { "]" } else { self.expect("(").map(|()| ")")? };
        let candidates = self.enclosed(close, Self::operand)?;
        if candidates.is_empty() {
            refuse!(
                "IN operator must have a left hand argument of type Variable Reference and right hand argument \
                 of type Seq with at least one member"
            );
        }
        Ok(Condition::In(subject, candidates))
    }

    fn condition_function(&mut self) -> Result<Condition> {
        let function = self.tokens.peek().text.to_ascii_lowercase();
        self.named_condition(&function, Self::operand).ok_or_else(|| self.unrecognized_function())?
    }

    fn unrecognized_function(&self) -> Invalid {
        let function = self.tokens.peek();
        Invalid(format!(
            "Unrecognized function: {} at {}",
            function.text.to_ascii_lowercase(),
            self.place(function)
        ))
    }

    /// As errors point to a token: its line, column and length.
    fn place(&self, token: Token) -> String {
        let lines = self.tokens.source[..token.start].split('\n');
        let column = lines.clone().next_back().unwrap_or_default().chars().count() + 1;
        format!("{}:{column}:{}", lines.count(), token.text.chars().count())
    }

    fn operand(&mut self) -> Result<Operand> {
        if !self.tokens.at_call() {
            self.literal()?.map_or_else(|| self.path().map(Operand::Path), |value| Ok(Operand::Value(value)))
        } else if self.tokens.peek().is("size") {
            self.call(Self::operand).map(|[subject]| Operand::Size(Box::new(subject)))
        } else {
            Err(self.unrecognized_function())
        }
    }

    fn column(&mut self) -> Result<Path> {
        if self.tokens.at_call() {
            refuse!("Unexpected path component at {}", self.place(self.tokens.peek()));
        }
        self.path()
    }

    fn path(&mut self) -> Result<Path> {
        let mut path = Path::top_level(self.name()?);
        loop {
            let step = if self.eat(".") {
                Step::Field(self.name()?)
            } else if !self.eat("[") {
                return Ok(path);
            } else if self.tokens.peek().class == Class::Value {
                let name = component(unquote(self.tokens.advance()))?;
                self.expect("]").map(|()| Step::Field(name))?
            } else {
                Step::Index(self.list_index()?)
            };
            path.steps.push(step);
        }
    }

    fn name(&mut self) -> Result<Name> {
        let token = self.tokens.peek();
        if !is_name(token) {
            return Err(self.unexpected());
        }
        let name = if token.class == Class::Name { unquote(token) } else { token.text.into() };
        self.tokens.advance();
        component(name)
    }
}

fn component(name: Name) -> Result<Name> {
    if name.is_empty() {
        refuse!("Path component cannot be an empty string");
    }
    Ok(name)
}
