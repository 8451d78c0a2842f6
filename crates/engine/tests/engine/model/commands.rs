//! Makes up commands, over few keys and short times so that they collide.

use fastrand::Rng;

use super::table::Table;

pub const KEYS: [&str; 10] = ["a", "b", "c", "d", "e", "f", "q/a", "q/b", "q/c", "q/d"];
pub const SOURCES: [&str; 4] = ["", "on=by_rank", "on=by_owner", "on=by_colour"];
const RESERVED: &str = "show=ebb:ttl_ms,ebb:expires_at_ms,ebb:modified_at_ms";

pub struct Author<'a> {
    pub rng: &'a mut Rng,
    pub table: &'a Table,
    pub has_lists: bool,
}

impl Author<'_> {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn keys(&mut self) -> Vec<&'static str> {
        let count = self.rng.usize(1..=4);
        self.rng.choose_multiple(KEYS, count)
    }

    /// `passing` is the verb that moves the clock.
    pub fn change(&mut self, passing: &str) -> String {
        match self.rng.u32(..100) {
            0..35 => {
                let (verb, key) =
                    (self.pick(&["put", "put", "update", "update", "delete"]), self.pick(&KEYS));
                format!(
                    "{} {} {}",
                    self.write(verb, key),
                    self.pick(&["", "ALL_OLD"]),
                    self.maybe_condition()
                )
            }
            35..43 => format!(
                "batch {}",
                self.members(|author, key| author.any_write(&["put", "put", "delete"], key))
            ),
            43..50 => format!("transact {}", self.members(Self::action)),
            50..56 => {
                let key = self.pick(&KEYS);
                format!("partiql {}", self.any_write(&["put", "update", "delete"], key))
            }
            56..74 => format!("{passing} {}", self.pick(&["1ms", "499ms", "500ms", "1s", "1s", "2s", "5s"])),
            74..87 => self.policy(),
            87..93 if self.table.rules.ttl_enabled_at.is_some() => "disable-ttl ttl".into(),
            87..93 => "enable-ttl ttl".into(),
            93..97 => {
                let index = self.pick(&["by_owner", "by_colour"]);
                let verb = if self.table.dropped_indexes.contains(index) { "add" } else { "drop" };
                format!("{verb}-index {index}")
            }
            _ => self.pick(&["restart", "crash"]).into(),
        }
    }

    fn members(&mut self, member: impl Fn(&mut Self, &str) -> String) -> String {
        self.keys().into_iter().map(|key| member(self, key)).collect::<Vec<_>>().join("; ")
    }

    fn action(&mut self, key: &str) -> String {
        match self.pick(&["put", "update", "delete", "check"]) {
            "check" => format!("check {key} {}", self.condition()),
            verb => format!("{} {}", self.write(verb, key), self.maybe_condition()),
        }
    }

    fn any_write(&mut self, verbs: &[&str], key: &str) -> String {
        let verb = self.pick(verbs);
        self.write(verb, key)
    }

    fn write(&mut self, verb: &str, key: &str) -> String {
        let own = self.pick(&["ebb:ttl_ms", "ebb:expires_at_ms"]);
        let count = if verb == "delete" { 0 } else { self.rng.usize(1..=5) };
        let mut words = vec![format!("{verb} {key}")];
        for name in self.rng.choose_multiple(["ttl", "rank", "owner", "colour", "size", own], count) {
            let is_removed = verb == "update" && self.rng.u32(..4) == 0;
            words.push(if is_removed { format!("-{name}") } else { format!("{name}={}", self.value(name)) });
        }
        words.join(" ")
    }

    fn value(&mut self, name: &str) -> String {
        let now = self.table.rules.now;
        let soon = now / 1000 + self.rng.i64(-4..12);
        match (name, self.rng.u32(..10)) {
            ("ttl", 0) => self.pick(&["0", "-1", "soon", "1000000000000", "100000000000000000000"]).into(),
            ("ttl", 1) => (soon - 157_788_004).to_string(),
            ("ttl", 2) => format!("{soon}.5"),
            ("ttl", _) => soon.to_string(),
            ("ebb:ttl_ms", _) => self.pick(&["never", "1", "500", "1000", "3000", "20000"]).into(),
            ("ebb:expires_at_ms", _) => (soon * 1000).to_string(),
            ("owner", _) => self.pick(&["ann", "bob"]).into(),
            ("colour", _) => self.pick(&["red", "blue"]).into(),
            _ => self.rng.u32(..4).to_string(),
        }
    }

    fn condition(&mut self) -> String {
        let deadline = format!("ebb:expires_at_ms<{}", self.table.rules.now + 4000);
        format!(
            "if {}",
            self.pick(&["exists", "absent", "rank<2", "colour=red", "ebb:ttl_ms>900", &deadline])
        )
    }

    fn maybe_condition(&mut self) -> String {
        if self.rng.u32(..3) == 0 { self.condition() } else { String::new() }
    }

    fn policy(&mut self) -> String {
        let mut fields: Vec<(&str, &[&str])> = vec![
            ("MaxAgeSeconds", &["null", "null", "2", "6", "30"]),
            ("MaxAgeIsHardLimit", &["null", "true", "false"]),
            ("ExpiredReads", &["null", "HIDE", "ERROR", "SHOW", "SHOW"]),
            ("Removal", &["null", "ACTIVE", "ON_ACCESS"]),
            ("RemovalDelaySeconds", &["null", "0", "2", "15"]),
        ];
        if self.has_lists {
            fields.push(("MaxItemsPerPartition", &["null", "1", "2", "3", "3", "4"]));
            fields.push(("WhenFull", &["null", "EVICT_LOWEST", "EVICT_HIGHEST", "REJECT"]));
        }
        let count = self.rng.usize(1..=2);
        let fields = self.rng.choose_multiple(fields, count).into_iter();
        let change: Vec<_> = fields.map(|(name, values)| format!("{name}={}", self.pick(values))).collect();
        format!(
            "policy {} {}",
            change.join(" "),
            self.pick(&["confirm", "confirm", "confirm", "", "dry-run"])
        )
    }

    pub fn read(&mut self) -> String {
        let (key, source) = (self.pick(&KEYS), self.pick(&SOURCES));
        let options =
            [self.pick(&["", "limit=3", "limit=40"]), self.pick(&["show=all", "show=all", RESERVED])]
                .join(" ");
        let filter = self.pick(&["", "", "if ebb:ttl_ms>900"]);
        match self.rng.u32(..12) {
            0 | 1 => format!("get {key} {}", self.pick(&["", RESERVED])),
            2 => format!("partiql get {key}"),
            3 => format!("{} {}", self.pick(&["batch-get", "transact-get"]), self.keys().join(" ")),
            4 | 5 => format!("explain {key}"),
            6 => "describe StoredItems RemovedItems".into(),
            7 | 8 => format!("scan {source} {options} {filter}"),
            _ => {
                let partition = match source {
                    "on=by_owner" => self.value("owner"),
                    "on=by_colour" => self.value("colour"),
                    _ => self.pick(&["p", "q"]).into(),
                };
                format!("query {partition} {source} {} {options} {filter}", self.pick(&["", "backwards"]))
            }
        }
    }
}
