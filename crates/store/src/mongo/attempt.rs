//! A writer's reads and its commit, as one transaction.
//!
//! MongoDB refuses a write to a document that has changed since the transaction began, but lets a
//! document that was only read change. So each key that was read is written too: an absent one is
//! inserted and deleted again.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use futures::future::BoxFuture;
use mongodb::{
    ClientSession,
    bson::{Document, Uuid, doc},
    options::{ReadConcern, WriteConcern},
};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::{
    control::Control,
    document::{self, ENTRIES, META, collection},
    link::{Driven, Link, explain, timely, written},
    snapshot::{Find, Found, Source, fetch},
};
use crate::{Batch, Bytes, Error, Result, Space};

/// Longer than a shard takes to elect a primary.
const LONGEST_DOUBT: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// With one more value, that is still under MongoDB's limit of 16 MiB for most.
const COMMAND_BYTES: usize = 4 << 20;
const STATEMENT_OVERHEAD_BYTES: usize = 128;

/// A process keeps to one, so that the others know which to end if it dies.
#[derive(Clone)]
pub(super) struct Session {
    handle: Arc<Driven<tokio::sync::Mutex<ClientSession>>>,
    id: Uuid,
}

impl Session {
    pub async fn start(link: &Link) -> Result<Self> {
        let session = timely(link.client().start_session().causal_consistency(false)).await?;
        let id = session.id().get("id").cloned().unwrap_or_default();
        let id = mongodb::bson::deserialize_from_bson(id).map_err(Error::failed)?;
        Ok(Self { handle: Driven::new(session.into()), id })
    }

    pub fn id(&self) -> Uuid {
        self.id
    }
}

pub(super) struct Attempt {
    control: Arc<Control>,
    session: Session,
    read: Mutex<BTreeMap<Key, Option<Bytes>>>,
    /// After one failed command there is no transaction left, whatever the caller made of the error.
    failure: OnceLock<Error>,
}

type Key = (Space, Vec<u8>);
/// An upsert, with or without a value, or a deletion.
type Statement<'a> = (Space, &'a [u8], Option<&'a [u8]>);

impl Attempt {
    pub async fn begin(control: Arc<Control>, session: Session) -> Result<Self> {
        let mut handle = session.handle.lock().await;
        // It fails if there is nothing to abort.
        let _ = timely(handle.abort_transaction()).await;
        control.time()?;
        control.await_turn().await?;
        let mut durable = WriteConcern::majority();
        durable.journal = Some(true);
        let start = handle.start_transaction().read_concern(ReadConcern::snapshot()).write_concern(durable);
        start.await.map_err(explain)?;
        drop(handle);
        Ok(Self { control, session, read: Mutex::default(), failure: OnceLock::new() })
    }

    fn intact(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    pub async fn commit(&self, batch: Batch) -> Result<()> {
        let mut session = self.session.handle.lock().await;
        let outcome = match self.write(&batch, &mut session).await {
            Ok(()) => resolve(&mut session).await,
            Err(failure) => {
                let _ = timely(session.abort_transaction()).await;
                Err(failure)
            }
        };
        // Neither can change the outcome.
        let _ = match outcome {
            Err(Error::Conflict) => self.control.take_turn().await,
            _ => self.control.end_turn().await,
        };
        outcome
    }

    async fn write(&self, batch: &Batch, session: &mut ClientSession) -> Result<()> {
        self.intact()?;
        let mut read = std::mem::take(&mut *self.read.lock());
        if !batch.writes().any(|(space, _, value)| space == Space::Meta && value.is_some()) {
            // Readers learn of commits from the shard of `Meta`.
            read.insert((Space::Meta, [&[0xff; 5][..], &self.session.id.bytes()].concat()), None);
        }
        let (mut upserts, mut deletions): (Vec<Statement>, Vec<Statement>) = batch
            .writes()
            .map(|(space, key, value)| (space, &key[..], value.map(|value| &value[..])))
            .partition(|(.., value)| value.is_some());
        for ((space, key), found) in &read {
            match (batch.get(*space, key), found) {
                (Some(Some(_)), _) | (Some(None), Some(_)) => {}
                (None, Some(_)) | (Some(None), None) => upserts.push((*space, key, None)),
                (None, None) => {
                    upserts.push((*space, key, None));
                    deletions.push((*space, key, None));
                }
            }
        }
        // `Meta` first: it is where most conflicts are, and they are cheapest early.
        for name in [META, ENTRIES] {
            for chunk in in_commands(&upserts, name) {
                let updates: Vec<_> = chunk
                    .into_iter()
                    .map(|(space, key, value)| document::upsert(space, key, value))
                    .collect();
                self.send(doc! { "update": name, "updates": updates, "ordered": false }, session).await?;
            }
            for chunk in in_commands(&deletions, name) {
                let keys = document::any_of(chunk.into_iter().map(|(space, key, _)| (space, key)));
                self.send(doc! { "delete": name, "deletes": [{ "q": keys, "limit": 0 }] }, session).await?;
            }
        }
        Ok(())
    }

    async fn send(&self, command: Document, session: &mut ClientSession) -> Result<()> {
        written(timely(self.control.link.run_command(command).session(session)).await?).map(drop)
    }
}

/// The statements for one collection, in as few commands as will hold them.
fn in_commands<'a>(statements: &[Statement<'a>], name: &str) -> Vec<Vec<Statement<'a>>> {
    let (mut commands, mut bytes) = (Vec::<Vec<_>>::new(), COMMAND_BYTES);
    for statement @ (_, key, value) in statements.iter().filter(|(space, ..)| collection(*space) == name) {
        let size = STATEMENT_OVERHEAD_BYTES + 2 * key.len() + value.map_or(0, <[u8]>::len);
        if bytes + size > COMMAND_BYTES {
            commands.push(Vec::new());
            bytes = 0;
        }
        bytes += size;
        commands.last_mut().expect("the first statement starts a command").push(*statement);
    }
    commands
}

/// Commits, and asks again until the outcome is known. MongoDB applies a transaction at most once.
async fn resolve(session: &mut ClientSession) -> Result<()> {
    let began = Instant::now();
    loop {
        match timely(session.commit_transaction()).await {
            Err(Error::Unavailable(_)) if began.elapsed() < LONGEST_DOUBT => sleep(RETRY_PAUSE).await,
            Err(Error::Unavailable(cause)) => return Err(Error::InDoubt(cause)),
            known => return known,
        }
    }
}

impl Source for Attempt {
    async fn find(self: Arc<Self>, find: Find) -> Result<Found> {
        let (session, mut found) = (&mut *self.session.handle.lock().await, Found::default());
        self.intact()?;
        let read = async {
            let command = self.control.link.run_cursor_command(find.command.clone());
            let mut cursor = timely(command.session(&mut *session)).await?;
            while find.wants_more_than(&found) && timely(cursor.advance(session)).await? {
                found.add(cursor.current())?;
            }
            Ok(())
        };
        read.await.map(|()| found).map_err(|error: Error| self.failure.get_or_init(|| error).clone())
    }

    fn get_many<'a>(
        self: &'a Arc<Self>,
        space: Space,
        keys: &'a [Vec<u8>],
    ) -> BoxFuture<'a, Result<Vec<Option<Bytes>>>> {
        Box::pin(async move {
            let is_new = |key: &&Vec<u8>| !self.read.lock().contains_key(&(space, key.to_vec()));
            let new: Vec<_> = keys.iter().filter(is_new).cloned().collect();
            let values = fetch(self, space, &new).await?;
            let mut read = self.read.lock();
            read.extend(new.into_iter().map(|key| (space, key)).zip(values));
            Ok(keys.iter().map(|key| read[&(space, key.clone())].clone()).collect())
        })
    }
}
