//! Runs scripts against the table `things`, from 1,000,000,000 epoch seconds on.
//!
//! A line is a command, then `=>` and its answer, in which `...` matches anything. A line without an
//! answer must succeed. Background work is finished after every line, unless the script says `busy`.
//! At the end the database must pass its own check.
//!
//! ```text
//! put a rank=1 if absent         also update (-name removes) and delete; add ALL_OLD to see it
//! batch put a; delete b          also transact, which has check, and transact-once TOKEN
//! partiql get a                  also put, update and delete
//! fill 100 owner=ann             puts the items 000 to 099
//! get a show=rank                also batch-get, transact-get, explain and notes
//! query p on=by_rank limit=2     also scan; show=all shows attributes, and `if` filters
//! policy MaxAgeSeconds=5 confirm also enable-ttl, disable-ttl, add-index, drop-index, drop-table
//! resume confirm                 ends the hold after a restore
//! describe StoredItems           fields of DescribeExpiry
//! stream                         the records since it was last asked; Expire is a service REMOVE
//! keys                           how many keys the store holds
//! clock 10s                      moves the test clock
//! wait 10s                       real time passes; `step -2h` moves the wall clock alone
//! busy                           background work gets only the commits that requests wait for
//! settle                         finishes it
//! restart                        also crash, which loses the commit that is on its way
//! ```
//!
//! The table's key is `pk` and `sk`. It has a stream, the local index `by_rank`, which includes
//! `colour`, and the global indexes `by_owner` (keys only) and `by_colour` (everything).

mod gate;
pub mod reads;
pub mod request;
pub mod stream;
pub mod table;
pub mod time;
pub mod words;
mod writes;

use std::{mem::replace, sync::Arc, thread};

use ebbdb_engine::{
    Database, Error, FORMAT_VERSION, Options, Result, TestClock, Timestamp, api::NoParameters,
};
use ebbdb_store::{DiskStore, MemoryStore, Space};
use futures::{FutureExt, channel::oneshot, future::LocalBoxFuture};
pub use gate::{Commits, Gate};
use request::send;
use serde_json::json;
use stream::Event;
use tempfile::TempDir;
use time::{ManualTime, START_MILLIS, millis};
use words::{Command, first_word, listed, matches};

/// Runs a script under the test clock.
#[track_caller]
pub fn script(lines: &str) {
    Rig::new(test_clock()).run(lines);
}

/// Runs a script under what the engine takes for the real clock.
#[track_caller]
pub fn real_clock_script(lines: &str) {
    Rig::new(Options::default()).run(lines);
}

pub fn test_clock() -> Options {
    let start = Some(Timestamp::from_millis(START_MILLIS as u64));
    Options { test_clock: Some(TestClock { start }), ..Options::default() }
}

enum Medium {
    Memory(MemoryStore),
    Disk(TempDir),
    #[cfg(feature = "mongodb")]
    Mongodb(String),
}

pub struct Rig {
    pub gate: Arc<Gate>,
    /// For the next restart.
    pub options: Options,
    time: Arc<ManualTime>,
    db: Option<Database>,
    medium: Medium,
    iterator: String,
    is_busy: bool,
}

impl Rig {
    pub fn new(options: Options) -> Self {
        Self::on(Medium::Memory(MemoryStore::default()), options)
    }

    pub fn on_disk(options: Options) -> Self {
        Self::on(Medium::Disk(TempDir::new().unwrap()), options)
    }

    /// Only for the test clock, since a node refuses a real one that is not its store's.
    #[cfg(feature = "mongodb")]
    pub fn on_mongodb(options: Options) -> Self {
        let mongos = std::env::var("MONGODB_URL").expect("this test runs under cluster/local");
        Self::on(Medium::Mongodb(format!("{mongos}/engine-{}", fastrand::u64(..))), options)
    }

    /// Takes over a data directory that already has the table.
    pub fn resume(directory: TempDir, options: Options) -> Self {
        Self::start(Medium::Disk(directory), options, "rewind")
    }

    /// Closes a database that is on disk.
    pub fn into_directory(mut self) -> TempDir {
        self.close(Commits::Pass);
        let Medium::Disk(directory) = replace(&mut self.medium, Medium::Memory(MemoryStore::default()))
        else {
            panic!("the database is in memory");
        };
        directory
    }

    fn on(medium: Medium, options: Options) -> Self {
        Self::start(medium, options, "create-table \n rewind")
    }

    fn start(medium: Medium, options: Options, first_lines: &str) -> Self {
        let time = Arc::new(ManualTime::default());
        let options = Options { time_source: time.clone(), ..options };
        let (gate, iterator) = Default::default();
        let mut rig = Self { gate, options, time, db: None, medium, iterator, is_busy: false };
        rig.open().unwrap();
        rig.run(first_lines);
        rig
    }

    pub fn db(&self) -> &Database {
        self.db.as_ref().expect("the database is open")
    }

    #[track_caller]
    pub fn run(&mut self, lines: &str) {
        for line in lines.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (command, expected) = line.split_once("=>").unzip();
            let answer = self.ask(command.unwrap_or(line).trim());
            let is_right = match expected {
                Some(expected) => matches(&answer, expected.trim()),
                None => !answer.starts_with("error"),
            };
            assert!(is_right, "{line}\nbut the answer was: {answer}");
            if let Some(db) = self.db.as_ref().filter(|db| !self.is_busy && db.health().is_ok()) {
                self.gate.drive(db.settle()).unwrap();
            }
        }
        if let Some(db) = &self.db {
            let problems = self.gate.drive(db.check(NoParameters {})).unwrap().problems;
            assert!(problems.is_empty(), "{problems:?}");
        }
    }

    /// Runs `request` until the stored metadata holds `text`, and crashes there.
    pub fn crash_once_metadata_says(&mut self, text: &'static str, request: impl AsyncFnOnce(&Database)) {
        self.gate.fail_once_metadata_says(Some(text));
        self.gate.drive(request(self.db()));
        self.gate.fail_once_metadata_says(None);
        self.reopen(Commits::Fail).unwrap();
    }

    pub fn ask(&mut self, line: &str) -> String {
        self.obey(line).unwrap_or_else(|error| format!("error: {error}"))
    }

    /// Sends a request that cannot be answered until [`Gate::drive`] lets a commit through.
    #[track_caller]
    pub fn begin(&self, line: &'static str) -> LocalBoxFuture<'static, Result<String>> {
        let db = self.db().clone();
        let mut answer = async move { request(&db, line).await }.boxed_local();
        if let Some(early) = (&mut answer).now_or_never() {
            panic!("{line} did not wait, and was answered {early:?}");
        }
        answer
    }

    /// The stream's records since the last call.
    pub fn events(&mut self) -> Result<Vec<Event>> {
        self.gate.drive(stream::follow(&self.db().clone(), &mut self.iterator))
    }

    fn obey(&mut self, line: &str) -> Result<String> {
        match first_word(line) {
            ("wait", span) => self.time.pass(millis(span)),
            ("step", span) => self.time.step(millis(span)),
            ("busy", _) => {
                self.is_busy = true;
                // The engine takes small steps only once it has seen a request.
                self.ask("explain never-written");
            }
            ("settle", _) => self.gate.drive(self.db().settle())?,
            ("restart", _) => self.reopen(Commits::Pass)?,
            ("crash", _) => self.reopen(Commits::Fail)?,
            ("rewind", _) => self.iterator = self.gate.drive(stream::oldest(self.db()))?,
            ("stream", _) => {
                return Ok(listed(
                    self.events()?.iter().map(|event| format!("{:?} {}", event.kind, event.key)),
                ));
            }
            ("keys", _) => {
                let [data, queue] = [Space::Data, Space::Queue].map(|space| self.gate.keys_in(space));
                return Ok(format!("{data} of data, {queue} queued"));
            }
            _ => return self.gate.drive(request(self.db(), line)),
        }
        Ok("ok".into())
    }

    fn close(&mut self, last_commits: Commits) {
        self.gate.set(last_commits);
        self.db = None;
    }

    fn reopen(&mut self, last_commits: Commits) -> Result<()> {
        self.close(last_commits);
        self.open()?;
        // Opening may have let one commit too many through. Any write's answer comes after that one.
        match self.obey("delete never-written") {
            Err(Error::NotFound(_)) => self.obey("settle"),
            answer => answer,
        }
        .map(drop)
    }

    fn open(&mut self) -> Result<()> {
        self.gate.set(Commits::Wait);
        let (reply, opened) = oneshot::channel();
        let (gate, medium, options) = (&self.gate, &self.medium, self.options.clone());
        let open = move || match medium {
            Medium::Memory(store) => Database::on_store(gate.around(store.clone()), options),
            Medium::Disk(directory) => {
                let store = DiskStore::open(directory.path(), FORMAT_VERSION, options.memory_bytes)?;
                Database::on_store(gate.around(store), options)
            }
            #[cfg(feature = "mongodb")]
            Medium::Mongodb(url) => {
                Database::on_store(gate.around(ebbdb_store::MongoStore::open(url, FORMAT_VERSION)?), options)
            }
        };
        // Opening blocks until its first commit is let through.
        self.db = Some(thread::scope(|scope| {
            scope.spawn(|| drop(reply.send(open())));
            gate.drive(opened).unwrap()
        })?);
        Ok(())
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.close(Commits::Fail);
    }
}

/// Runs any command that needs only the database.
pub async fn request(db: &Database, line: &str) -> Result<String> {
    let (command, (verb, rest)) = (Command::parse(line), first_word(line));
    match verb {
        "put" | "update" | "delete" => writes::single(db, &command).await,
        "batch" => writes::batch(db, &Command::members(rest)).await,
        "transact" => writes::transact(db, None, &Command::members(rest)).await,
        "transact-once" => {
            let (token, members) = first_word(rest);
            writes::transact(db, Some(token), &Command::members(members)).await
        }
        "partiql" => writes::partiql(db, &Command::parse(rest)).await,
        "fill" => {
            let keys: Vec<_> = (0..command.key().parse().unwrap()).map(|n: u32| format!("{n:03}")).collect();
            for keys in keys.chunks(25) {
                let put = |key| Command { verb: "put", arguments: vec![key], ..command.clone() };
                writes::batch(db, &keys.iter().map(String::as_str).map(put).collect::<Vec<_>>()).await?;
            }
            Ok("ok".into())
        }
        "get" => reads::get(db, &command).await,
        "batch-get" | "transact-get" => reads::get_many(db, &command).await,
        "query" | "scan" => reads::pages(db, &command).await,
        "explain" | "notes" => reads::explain(db, &command).await,
        "clock" => {
            let reading = send(db, Database::set_clock, json!({"AdvanceMillis": millis(rest)})).await?;
            Ok(reading.epoch_millis.millis().to_string())
        }
        _ => table::manage(db, &command).await,
    }
}
