//! The one document that is in no transaction.
//!
//! ```text
//! format     the version of what is stored
//! sessions   for the session of each process, when it last wrote here, on MongoDB's clock
//! turns      the processes that have lost a conflict, and should go next
//! ```
//!
//! Transactions alone keep the data right. Turns only keep a busy process from starving the others.

use std::{
    collections::BTreeMap,
    ops::RangeInclusive,
    sync::Arc,
    time::{Duration, Instant},
};

use mongodb::bson::{self, DateTime, Document, Timestamp, Uuid, doc};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::{
    document::META,
    link::{Link, majority, timely, written},
};
use crate::{Error, Result};

pub(super) const CONTROL: &str = "control";
const PULSE: Duration = Duration::from_millis(500);
/// A primary that has been cut off answers reads until it notices. None can have replaced it this
/// soon after a majority write, so long as MongoDB's election timeout is longer.
const LEASE: Duration = Duration::from_secs(4);
/// MongoDB itself would leave the transaction of a dead process, and its locks, for a minute.
const SILENCE_MILLIS: i64 = 3000;
const LONGEST_WAIT_FOR_TURN: Duration = Duration::from_secs(1);
const TURN_POLL: Duration = Duration::from_millis(3);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Contents {
    sessions: BTreeMap<String, DateTime>,
    turns: Vec<Turn>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Turn {
    session: String,
    number: i64,
}

/// What MongoDB's clock said at some moment between two of ours.
struct Reading {
    millis: u64,
    asked: Instant,
    answered: Instant,
}

pub(super) struct Control {
    pub link: Link,
    session: String,
    reading: Mutex<Option<Reading>>,
    /// Its number, and whether it may be in the document.
    turn: Mutex<(i64, bool)>,
}

fn parse(document: Option<&Document>) -> Result<Contents> {
    let missing = || Error::Unavailable("the database has been dropped".into());
    bson::deserialize_from_document(document.ok_or_else(missing)?.clone()).map_err(Error::failed)
}

impl Control {
    pub fn new(link: Link, session: Uuid) -> Self {
        Self { link, session: session.to_string(), reading: Mutex::default(), turn: Mutex::default() }
    }

    async fn change(&self, update: Document, write_concern: Document) -> Result<Contents> {
        let command = doc! {
            "findAndModify": META, "query": { "_id": CONTROL }, "update": update, "new": true,
            "writeConcern": write_concern,
        };
        parse(written(timely(self.link.run_command(command)).await?)?.get_document("value").ok())
    }

    /// The contents, and the cluster time as of which they were read.
    async fn read(&self, level: &str) -> Result<(Contents, Timestamp)> {
        let command = doc! { "find": META, "filter": { "_id": CONTROL }, "readConcern": { "level": level }, "limit": 1 };
        let reply = timely(self.link.run_command(command)).await?;
        let found = reply.get_document("cursor").and_then(|cursor| cursor.get_array("firstBatch")).ok();
        let contents = parse(found.and_then(|found| found.first()?.as_document()))?;
        Ok((contents, reply.get_timestamp("operationTime").map_err(Error::failed)?))
    }

    /// A time no earlier than that of any commit which has been acknowledged, since each of them
    /// writes to this document's shard. What a `mongos` takes for the latest time may be older.
    pub async fn latest_commit(&self) -> Result<Timestamp> {
        self.time()?;
        let (_, time) = self.read("majority").await?;
        self.time().map(|_| time)
    }

    pub fn time(&self) -> Result<RangeInclusive<u64>> {
        let reading = self.reading.lock();
        let reading = reading.as_ref().filter(|reading| reading.asked.elapsed() < LEASE);
        let reading =
            reading.ok_or_else(|| Error::Unavailable(format!("MongoDB has taken no write for {LEASE:?}")))?;
        let since = |moment: Instant| reading.millis + moment.elapsed().as_millis() as u64;
        Ok(since(reading.answered)..=since(reading.asked))
    }

    pub async fn pulse(self: Arc<Self>) {
        loop {
            sleep(PULSE).await;
            if let Err(cause) = self.beat().await {
                tracing::debug!("cannot write to MongoDB: {cause}");
            }
        }
    }

    /// Renews the lease, and ends the transactions of processes that have fallen silent.
    pub async fn beat(&self) -> Result<()> {
        let (field, asked) = (format!("sessions.{}", self.session), Instant::now());
        let sessions = self.change(doc! { "$currentDate": { field: true } }, majority()).await?.sessions;
        let now = sessions.get(&self.session).map_or(0, |now| now.timestamp_millis());
        let earlier =
            self.reading.lock().replace(Reading { millis: now as u64, asked, answered: Instant::now() });
        // After an outage, the others are given a moment to write too.
        if earlier.is_some_and(|earlier| earlier.asked.elapsed() > LEASE) {
            return Ok(());
        }

        let is_silent = |(_, seen): &(&String, &DateTime)| now - seen.timestamp_millis() > SILENCE_MILLIS;
        for (session, _) in sessions.iter().filter(is_silent) {
            // Apart from the pulse, which must not wait for a shard that is down.
            tokio::spawn(clear_up(self.link.clone(), session.clone()));
        }
        Ok(())
    }

    /// Waits for those who have a turn now, or an earlier one than ours.
    pub async fn await_turn(&self) -> Result<()> {
        let (began, mut ahead) = (Instant::now(), self.read("local").await?.0.turns);
        ahead.truncate(ahead.iter().take_while(|turn| turn.session != self.session).count());
        while !ahead.is_empty() && began.elapsed() < LONGEST_WAIT_FOR_TURN {
            sleep(TURN_POLL).await;
            let turns = self.read("local").await?.0.turns;
            ahead.retain(|turn| turns.contains(turn));
        }
        Ok(())
    }

    pub async fn take_turn(&self) -> Result<()> {
        let (number, is_held) = *self.turn.lock();
        if !is_held {
            *self.turn.lock() = (number + 1, true);
            let turn = doc! { "session": &self.session, "number": number };
            self.change(doc! { "$push": { "turns": turn } }, doc! { "w": 1 }).await?;
        }
        Ok(())
    }

    pub async fn end_turn(&self) -> Result<()> {
        if self.turn.lock().1 {
            self.change(doc! { "$pull": { "turns": { "session": &self.session } } }, doc! { "w": 1 }).await?;
            self.turn.lock().1 = false;
        }
        Ok(())
    }
}

/// A process that was only slow loses its transaction, and tries again.
async fn clear_up(link: Link, session: String) -> Result<()> {
    let id = Uuid::parse_str(&session).map_err(Error::failed)?;
    timely(link.client().database("admin").run_command(doc! { "killSessions": [{ "id": id }] })).await?;
    let field = format!("sessions.{session}");
    let forget = doc! { "$unset": { field: true }, "$pull": { "turns": { "session": session } } };
    timely(link.collection::<Document>(META).update_one(doc! { "_id": CONTROL }, forget)).await.map(drop)
}
