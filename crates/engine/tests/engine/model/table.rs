//! The model: a map of items that gives the answer to each command by looking at all of them.

use std::collections::{BTreeMap, BTreeSet};

use ebbdb_engine::api::ChangeKind;

use super::expiry::{NEVER, Overdue, Rules, Thing};
use crate::harness::{
    reads::{partition_key, shown_pages},
    stream::Event,
    words::{Attributes, Command, comparison, first_word, listed, shown, split_key},
};

/// The pattern that the answer must match, as `Err` if it is a refusal.
type Answer = Result<String, &'static str>;

#[derive(Clone, Default)]
pub struct Table {
    pub rules: Rules,
    pub undo_window_millis: i64,
    pub things: BTreeMap<String, Thing>,
    pub dropped_indexes: BTreeSet<String>,
    /// The stream records that have not been compared yet.
    pub events: Vec<Event>,
    pub removed: usize,
}

impl Table {
    pub fn answer(&mut self, line: &str) -> String {
        let (command, (verb, rest)) = (Command::parse(line), first_word(line));
        let answer = match verb {
            "put" | "update" | "delete" => self.write_one(&command),
            "batch" => self.write_all(&Command::members(rest), true),
            "transact" => self.transact(&Command::members(rest)),
            "partiql" => self.partiql(Command::parse(rest)),
            "get" => match self.get(&command) {
                None if self.rules.says("ExpiredReads", "ERROR") => Err("does not exist or has expired"),
                found => Ok(shown(found.as_ref())),
            },
            "batch-get" | "transact-get" => {
                let keys = BTreeSet::from_iter(command.arguments);
                keys.iter().for_each(|key| self.access(key));
                Ok(listed(keys.into_iter().filter(|key| self.visible(key).is_some()).map(String::from)))
            }
            "query" | "scan" => self.pages(&command),
            "explain" => Ok(self.explain(command.key())),
            "describe" => Ok(format!("{} {}", self.things.len(), self.removed)),
            "policy" => self.change_policy(&command),
            _ => {
                self.manage(verb, rest);
                Ok("...".into())
            }
        };
        answer.unwrap_or_else(|reason| format!("error: ...{reason}..."))
    }

    fn manage(&mut self, verb: &str, argument: &str) {
        match verb {
            "enable-ttl" => self.change_rules(|rules| rules.ttl_enabled_at = Some(rules.now)),
            "disable-ttl" => self.change_rules(|rules| rules.ttl_enabled_at = None),
            "drop-index" => drop(self.dropped_indexes.insert(argument.into())),
            "add-index" => drop(self.dropped_indexes.remove(argument)),
            _ => {}
        }
    }

    /// Whether the background is to remove the item.
    pub fn is_due(&self, key: &str) -> bool {
        !self.rules.removes_on_access() && self.is_removable(key)
    }

    fn is_removable(&self, key: &str) -> bool {
        self.things.get(key).is_some_and(|thing| self.rules.is_removable(thing))
    }

    pub fn expire(&mut self, key: &str) {
        let old = self.things.remove(key).map(|thing| thing.attributes);
        self.events.push(Event { kind: ChangeKind::Expire, key: key.into(), old, new: None });
        self.removed += 1;
    }

    fn access(&mut self, key: &str) {
        if self.rules.removes_on_access() && self.is_removable(key) {
            self.expire(key);
        }
    }

    pub fn visible(&self, key: &str) -> Option<&Thing> {
        self.things.get(key).filter(|thing| !self.rules.is_hidden(thing))
    }

    fn holds(&self, condition: Option<&str>, thing: Option<&Thing>) -> bool {
        let (name, operator, operand) = match condition {
            None => return true,
            Some("exists") => return thing.is_some(),
            Some("absent") => return thing.is_none(),
            Some(condition) => comparison(condition),
        };
        let Some(value) = thing.and_then(|thing| self.rules.with_reserved(thing).remove(name)) else {
            return false;
        };
        match (operator, value.parse::<f64>(), operand.parse::<f64>()) {
            ("=", ..) => value == operand,
            ("<", Ok(value), Ok(operand)) => value < operand,
            (">", Ok(value), Ok(operand)) => value > operand,
            _ => false,
        }
    }

    fn check(&self, write: &Command) -> Result<(), &'static str> {
        let is_refused_pin = write.option("ebb:ttl_ms") == Some("never") && self.rules.has_hard_limit();
        match (is_refused_pin, self.holds(write.condition, self.visible(write.key()))) {
            (false, true) => Ok(()),
            (false, false) => Err("conditional request failed"),
            (true, true) => Err("hard limit"),
            (true, false) => Err(""),
        }
    }

    fn write_one(&mut self, write: &Command) -> Answer {
        self.check(write).inspect_err(|_| self.access(write.key()))?;
        let old = shown(self.visible(write.key()).map(|thing| &thing.attributes));
        self.apply_with_room(std::slice::from_ref(write), false).inspect_err(|_| self.access(write.key()))?;
        Ok(if write.has("ALL_OLD") { old } else { "ok".into() })
    }

    fn write_all(&mut self, writes: &[Command], is_batch: bool) -> Answer {
        writes.iter().try_for_each(|write| self.check(write))?;
        self.apply_with_room(writes, is_batch).map(|()| "ok".into())
    }

    fn transact(&mut self, writes: &[Command]) -> Answer {
        self.write_all(writes, false).map_err(|_| {
            writes.iter().for_each(|write| self.access(write.key()));
            "Transaction cancelled"
        })
    }

    fn partiql(&mut self, command: Command) -> Answer {
        match command.verb {
            "get" => Ok(shown(self.get(&command).as_ref())),
            "put" => self.write_one(&Command { condition: Some("absent"), ..command }).map_err(|_| ""),
            "update" => self.write_one(&Command { condition: Some("exists"), ..command }),
            _ => self.write_one(&command),
        }
    }

    pub fn apply(&mut self, write: &Command) {
        let key = write.key();
        if write.verb == "check" {
            return self.access(key);
        }
        if self.things.contains_key(key) && self.visible(key).is_none() {
            self.expire(key);
        }
        let old = self.things.remove(key);
        let kept = old.as_ref().filter(|_| write.verb == "update");
        let only_removes = write.verb == "update" && write.pairs.is_empty() && !write.removed.is_empty();
        let new =
            (write.verb != "delete" && !(only_removes && kept.is_none())).then(|| self.written(write, kept));
        self.things.extend(new.clone().map(|new| (key.into(), new)));
        let [old, new] = [old, new].map(|thing| thing.map(|thing| thing.attributes));
        let kind = match (&old, &new) {
            _ if old == new => return,
            (None, _) => ChangeKind::Insert,
            (_, None) => ChangeKind::Remove,
            _ => ChangeKind::Modify,
        };
        self.events.push(Event { kind, key: key.into(), old, new });
    }

    fn written(&self, write: &Command, kept: Option<&Thing>) -> Thing {
        let mut attributes = kept.map(|kept| kept.attributes.clone()).unwrap_or_default();
        attributes.extend(write.pairs.clone());
        attributes.retain(|name, _| !write.removed.contains(&&**name) && !name.starts_with("ebb:"));
        let own = match (write.option("ebb:ttl_ms"), write.option("ebb:expires_at_ms")) {
            (Some("never"), _) => Some(NEVER),
            (Some(ttl), _) => Some(self.rules.now + ttl.parse::<i64>().unwrap()),
            (_, Some(at)) => at.parse().ok(),
            _ if write.removed.iter().any(|name| name.starts_with("ebb:")) => None,
            _ => kept.and_then(|kept| kept.own),
        };
        Thing { attributes, modified_at: self.rules.now, own, overdue: None, final_deadline: None }
    }

    fn get(&mut self, command: &Command) -> Option<Attributes> {
        self.access(command.key());
        self.visible(command.key()).map(|thing| self.projected(command, thing))
    }

    fn projected(&self, command: &Command, thing: &Thing) -> Attributes {
        let names = match (command.option("show"), command.option("on")) {
            (Some(names), _) if names != "all" => names,
            (_, Some("by_rank")) => "rank,colour",
            (_, Some("by_owner")) => "owner",
            _ => return thing.attributes.clone(),
        };
        let mut attributes = self.rules.with_reserved(thing);
        attributes.retain(|name, _| names.split(',').any(|wanted| wanted == name));
        attributes
    }

    fn pages(&self, command: &Command) -> Answer {
        let index = command.option("on");
        if index.is_some_and(|index| self.dropped_indexes.contains(index)) {
            return Err("does not have the specified index");
        }
        let indexed_by = index.map(|index| index.trim_start_matches("by_"));
        let is_in_partition = |key: &str, thing: &Thing| match partition_key(index) {
            "pk" => split_key(key).0 == command.key(),
            name => thing.attributes[name] == command.key(),
        };
        let mut rows: Vec<_> = (self.things.iter())
            .filter(|(_, thing)| !self.rules.is_hidden(thing))
            .filter(|(_, thing)| indexed_by.is_none_or(|name| thing.attributes.contains_key(name)))
            .filter(|(key, thing)| command.verb == "scan" || is_in_partition(key, thing))
            .collect();
        rows.sort_by_key(|(_, thing)| indexed_by.map(|name| &thing.attributes[name]));
        if command.has("backwards") {
            rows.reverse();
        }
        let limit = command.option("limit").map_or(usize::MAX, |limit| limit.parse().unwrap());
        let scanned = [vec![limit; rows.len() / limit], vec![rows.len() % limit]].concat();
        rows.retain(|(_, thing)| self.holds(command.condition, Some(thing)));
        let rows = rows.into_iter().map(|(key, thing)| (key.clone(), self.projected(command, thing)));
        Ok(shown_pages(command, rows.collect(), &scanned))
    }

    fn explain(&self, key: &str) -> String {
        let Some(thing) = self.things.get(key) else { return "ABSENT NONE".into() };
        let state = if self.rules.is_expired(thing) { "EXPIRED" } else { "LIVE" };
        match self.rules.deadline(thing) {
            (NEVER, rule) => format!("{state} {rule} written {}", thing.modified_at),
            (at, rule) => format!("{state} {rule} at {at} written {}", thing.modified_at),
        }
    }

    fn change_rules(&mut self, edit: impl FnOnce(&mut Rules)) {
        let old = self.rules.clone();
        edit(&mut self.rules);
        let new = &self.rules;
        for thing in self.things.values_mut() {
            thing.final_deadline = old.hidden_for_good_by(thing);
            if thing.final_deadline.is_some() || new.ttl_enabled_at.is_none() {
                thing.overdue = None;
            } else if old.ttl_enabled_at.is_none() {
                let undo_until = new.now + self.undo_window_millis;
                let passed = new.by_attribute(thing).filter(|(at, _)| new.now > *at);
                thing.overdue = passed.map(|deadline| Overdue { deadline, undo_until, is_hidden: false });
            }
            thing.overdue.iter_mut().for_each(|overdue| overdue.is_hidden |= new.hides());
        }
    }

    fn with_policy(&self, change: &Attributes) -> Self {
        let mut changed = self.clone();
        changed.change_rules(|rules| {
            rules.policy.extend(change.clone());
            rules.policy.retain(|_, value| value != "null");
        });
        changed
    }

    /// How many readable items the change would expire, hide or give up for removal.
    fn lost_by(&self, changed: &Self) -> usize {
        let (old, new) = (&self.rules, &changed.rules);
        let is_lost = |(before, after): &(&Thing, &Thing)| {
            let becomes = |test: fn(&Rules, &Thing) -> bool| !test(old, before) && test(new, after);
            !old.is_hidden(before)
                && [Rules::is_expired, Rules::is_hidden, Rules::is_removable].map(becomes) != [false; 3]
        };
        let evicted = if new.policy_differs(old) { changed.clone().catch_up() } else { 0 };
        self.things.values().zip(changed.things.values()).filter(is_lost).count() + evicted
    }

    fn change_policy(&mut self, command: &Command) -> Answer {
        let changed = self.with_policy(&command.pairs);
        if !changed.rules.hides() && changed.rules.removes_on_access() {
            return Err("cannot go with");
        }
        let lost = self.lost_by(&changed);
        if !command.has("dry-run") {
            if lost > 0 && !command.has("confirm") {
                return Ok(format!("error: This change would expire... {lost} stored ..."));
            }
            *self = changed;
        }
        Ok(format!("{lost} expiring"))
    }

    /// The keys that the stored items and their index entries take up.
    pub fn data_keys(&self) -> usize {
        let indexes = ["by_rank", "by_owner", "by_colour"].into_iter();
        let kept = indexes.filter(|index| !self.dropped_indexes.contains(*index));
        let entries = |index: &str| {
            self.things.values().filter(|thing| thing.attributes.contains_key(&index["by_".len()..])).count()
        };
        self.things.len() + kept.map(entries).sum::<usize>()
    }
}
