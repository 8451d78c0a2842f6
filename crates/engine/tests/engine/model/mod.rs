//! Random commands, answered by both the engine and a plain model of the contract.
//!
//! The contract leaves one thing open: how soon a due item is removed. So the model takes removals
//! from the stream, refuses any that is early, and demands the rest when the engine has settled.
//!
//! A failure prints its seed and its script. `EBBDB_TEST_SEED` replays its commands, though
//! on the real clock the background thread may get further or less far between them.

mod commands;
mod expiry;
mod lists;
mod table;

use std::{collections::BTreeSet, ops::Range, thread, time::Duration};

use commands::{Author, KEYS, SOURCES};
use ebbdb_engine::{Options, api::ChangeKind};
use fastrand::Rng;
use table::Table;

use crate::harness::{
    Rig, test_clock,
    time::millis,
    words::{first_word, matches},
};

/// Items that sort before the others, and take background work several commits to get through.
const BALLAST: usize = 250;

struct Run {
    seed: u64,
    rng: Rng,
    rig: Rig,
    table: Table,
    /// The verb that moves the clock.
    passing: &'static str,
    has_lists: bool,
    /// After every command, where more is left open: when a lower cap evicts, and when a node of a
    /// cluster commits unasked.
    always_settles: bool,
    script: Vec<String>,
}

impl Run {
    fn new(seed: u64, rig: fn(Options) -> Rig, options: Options) -> Self {
        let mut rng = Rng::with_seed(seed);
        let undo_window_millis = rng.choice([0, 3000, 20_000]).unwrap();
        let ttl_undo_window = Duration::from_millis(undo_window_millis as u64);
        let passing = if options.test_clock.is_some() { "clock" } else { "wait" };
        let table = Table { undo_window_millis, ..Table::default() };
        Self {
            seed,
            rng,
            rig: rig(Options { ttl_undo_window, ..options }),
            table,
            passing,
            has_lists: false,
            always_settles: false,
            script: vec![],
        }
    }

    fn author(&mut self) -> Author<'_> {
        Author { rng: &mut self.rng, table: &self.table, has_lists: self.has_lists }
    }

    fn compare(&mut self, line: &str) {
        let verb = first_word(line).0;
        if verb == self.passing {
            self.table.rules.now += millis(first_word(line).1);
        }
        // A policy's count is made before its commit, and so before the removals that share that.
        let counted = (verb == "policy").then(|| self.table.clone().answer(line));
        let answer = self.rig.ask(line);
        self.script.push(format!("{line} => {answer:.200}"));
        if self.always_settles {
            self.rig.ask("settle");
        }

        let mut events = self.rig.events().unwrap();
        let mut written = BTreeSet::new();
        for event in &events {
            if written.insert(&event.key) && event.kind == ChangeKind::Expire && self.table.is_due(&event.key)
            {
                self.table.expire(&event.key);
            }
        }
        let rules_before = self.table.rules.clone();
        let expected = match counted {
            Some(counted) if counted.starts_with("error") => counted,
            Some(counted) => {
                self.table.answer(&format!("{line} confirm"));
                counted
            }
            None => self.table.answer(line),
        };
        if self.always_settles {
            self.table.remove_due();
            if verb.ends_with("-ttl") || self.table.rules.policy_differs(&rules_before) {
                self.table.catch_up();
            }
        }
        let is_unready = answer.contains("backfilling") && self.rig.gate.is_backfilling();
        assert!(is_unready || matches(&answer, &expected), "{line}\n engine: {answer}\n  model: {expected}");
        assert!(expected != "..." || !answer.starts_with("error"), "{line} failed: {answer}");

        let mut expected = std::mem::take(&mut self.table.events);
        [&mut events, &mut expected].into_iter().for_each(|events| events.sort_by(|a, b| a.key.cmp(&b.key)));
        assert_eq!(events, expected, "the stream and the model differ after {line}");
    }

    fn step(&mut self) -> String {
        let passing = self.passing;
        let change = self.author().change(passing);
        self.compare(&change);
        for _ in 0..2 {
            let read = self.author().read();
            self.compare(&read);
        }
        change
    }

    fn settle(&mut self) {
        self.compare("settle");
        let left: Vec<_> = self.table.things.keys().filter(|key| self.table.is_due(key)).collect();
        assert!(left.is_empty(), "{left:?} are due and were not removed");
        // The counts of lists are keys too, and the engine's own check covers them.
        let keys = if self.has_lists { String::new() } else { format!("{} of data", self.table.data_keys()) };
        self.rig.run(&format!("busy \n describe LagMillis => 0 \n keys => {keys}..."));
    }

    fn compare_indexes(&mut self) {
        SOURCES[1..].iter().for_each(|source| self.compare(&format!("scan {source} show=all")));
    }

    fn in_batches(&mut self, verb: &str, keys: &[String]) {
        for keys in keys.chunks(25) {
            let members: Vec<_> = keys.iter().map(|key| format!("{verb} {key}")).collect();
            self.compare(&format!("batch {}", members.join("; ")));
        }
    }

    fn top_up_ballast(&mut self) {
        let keys = (0..BALLAST).map(|number| format!("{number:03}"));
        self.in_batches("put", &keys.filter(|key| !self.table.things.contains_key(key)).collect::<Vec<_>>());
    }

    fn finish(mut self) {
        self.settle();
        self.compare_indexes();
        self.compare("scan show=all");
        KEYS.iter().for_each(|key| self.compare(&format!("explain {key}")));
        self.in_batches("delete", &self.table.things.keys().cloned().collect::<Vec<_>>());
        self.rig.run("keys => 0 of data, 0 queued");
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}\nreplay with EBBDB_TEST_SEED={}", self.script.join("\n"), self.seed);
        }
    }
}

fn seeds(usual: Range<u64>) -> Range<u64> {
    std::env::var("EBBDB_TEST_SEED").map_or(usual, |seed| {
        let seed = seed.parse().expect("a seed is a number");
        seed..seed + 1
    })
}

fn run_settled(mut run: Run, steps: usize) {
    for _ in 0..steps {
        run.step();
        run.settle();
    }
    run.finish();
}

#[test]
fn engine_agrees_with_the_model_under_the_test_clock() {
    seeds(0..12).for_each(|seed| run_settled(Run::new(seed, Rig::new, test_clock()), 300));
}

#[test]
fn engine_agrees_with_the_model_on_capped_lists() {
    for seed in seeds(300..312) {
        let mut run = Run::new(seed, Rig::new, if seed % 2 == 0 { test_clock() } else { Options::default() });
        (run.has_lists, run.always_settles) = (true, true);
        run.compare("policy MaxItemsPerPartition=3");
        run_settled(run, 300);
    }
}

#[test]
fn engine_agrees_with_the_model_on_disk() {
    seeds(100..102).for_each(|seed| run_settled(Run::new(seed, Rig::on_disk, Options::default()), 150));
}

#[cfg(feature = "mongodb")]
#[test]
fn engine_agrees_with_the_model_on_mongodb() {
    for seed in seeds(400..402) {
        let mut run = Run::new(seed, Rig::on_mongodb, test_clock());
        (run.has_lists, run.always_settles) = (seed % 2 == 1, true);
        if run.has_lists {
            run.compare("policy MaxItemsPerPartition=3");
        }
        run_settled(run, 50);
    }
}

#[test]
fn engine_agrees_with_the_model_while_background_work_is_behind() {
    let mut overlaps = BTreeSet::new();
    let seeds = seeds(200..208);
    for seed in seeds.clone() {
        let mut run = Run::new(seed, Rig::new, Options::default());
        for step in 0..200 {
            if step % 20 == 0 {
                run.settle();
                run.top_up_ballast();
            }
            let gate = &run.rig.gate;
            let unfinished = [("refile", gate.is_refiling()), ("backfill", gate.is_backfilling())];
            let change = run.step();
            run.compare_indexes();
            let unfinished = unfinished.into_iter().filter(|(_, is_unfinished)| *is_unfinished);
            overlaps.extend(
                unfinished.map(|(work, _)| (work, first_word(&change).0.replace("crash", "restart"))),
            );
        }
        run.finish();
    }
    if seeds.count() > 1 {
        for work in ["refile", "backfill"] {
            for verb in ["put", "update", "wait", "policy", "restart"] {
                assert!(overlaps.contains(&(work, verb.into())), "no {verb} came during a {work}");
            }
        }
    }
}
