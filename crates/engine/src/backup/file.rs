//! A backup of the whole database as a file: the line `ebbdb backup`, and then its frames.

use std::{
    fs,
    io::{self, Read},
    path::Path,
};

use ebbdb_store::Store;
use futures::{StreamExt, stream::BoxStream};
use serde::Serialize;

use super::{
    Definition, Dump, Frame, Head, Loader, Restore,
    frame::{Chain, damaged, unreadable},
    load::records_in,
};
use crate::{Database, Error, FORMAT_VERSION, Result, Timestamp, background::wait_for, layout::Id};

const MAGIC: &[u8] = b"ebbdb backup\n";

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct BackupContents {
    /// On the database's clock.
    pub taken_at_millis: Timestamp,
    pub test_clock: bool,
    /// Those that are not revoked.
    pub access_keys: usize,
    pub tables: Vec<TableContents>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct TableContents {
    pub table_name: String,
    pub items: u64,
    /// After a restore: how many would expire if expiry were resumed now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub items_overdue: Option<u64>,
}

/// Reads a file frame by frame, and takes stock of it.
struct Reader<R> {
    input: R,
    chain: Chain,
    contents: BackupContents,
}

impl<R: Read> Reader<R> {
    fn open(mut input: R) -> Result<(Self, Head)> {
        let (mut magic, mut chain) = (Vec::new(), Chain::default());
        input
            .by_ref()
            .take(MAGIC.len() as u64)
            .read_to_end(&mut magic)
            .map_err(|cause| unreadable(&cause))?;
        if magic != MAGIC {
            return Err(Error::BadBackup("this is not a file that `ebbdb backup` wrote".into()));
        }
        let Frame::Head(head) = chain.read(&mut input)? else { return Err(damaged("it has no head")) };
        if head.format > FORMAT_VERSION {
            return Err(Error::BadBackup(format!(
                "the backup has format version {}, and this ebbdb reads up to version {FORMAT_VERSION}",
                head.format
            )));
        }
        let contents = BackupContents {
            taken_at_millis: head.taken_at,
            test_clock: head.test_clock,
            access_keys: head.keys.iter().filter(|key| key.secret.is_some()).count(),
            tables: Vec::new(),
        };
        Ok((Self { input, chain, contents }, head))
    }

    fn next(&mut self) -> Result<Frame> {
        let frame = self.chain.read(&mut self.input)?;
        match (&frame, self.contents.tables.last_mut()) {
            (Frame::Table(definition), _) => {
                let table_name = definition.table.name.clone();
                self.contents.tables.push(TableContents { table_name, items: 0, items_overdue: None });
            }
            (Frame::Records(payload), Some(table)) => {
                table.items += records_in(payload).try_fold(0, |count, record| record.map(|_| count + 1))?
            }
            (Frame::End, _) if self.input.read(&mut [0]).map_err(|cause| unreadable(&cause))? == 0 => {}
            (Frame::End, _) => return Err(damaged("something follows its end")),
            _ => return Err(damaged("its parts are out of order")),
        }
        Ok(frame)
    }

    fn into_contents(mut self) -> BackupContents {
        // The table of transaction tokens has no name.
        self.contents.tables.retain(|table| !table.table_name.is_empty());
        self.contents
    }
}

impl BackupContents {
    /// Reads a backup to its end, and fails unless all of it matches its checksums.
    pub fn verify(backup: impl Read) -> Result<Self> {
        let (mut reader, _) = Reader::open(backup)?;
        while !matches!(reader.next()?, Frame::End) {}
        Ok(reader.into_contents())
    }
}

impl Database {
    /// The bytes of a backup of every table and access key as they stand now, in pieces. Until the
    /// stream is dropped, no erasure can finish.
    pub async fn backup(&self) -> Result<BoxStream<'static, Result<Vec<u8>>>> {
        let view = self.settled_view().await?;
        let catalog = view.catalog();
        let whole = catalog.tables().filter(|table| !table.is_being_restored());
        let tables: Vec<_> = whole.chain([catalog.table_by_id(Id::SYSTEM)?]).collect();
        let mut keys: Vec<_> = catalog.keys.values().collect();
        keys.sort_by_key(|(place, _)| *place);
        let dump =
            Dump::new(&view, &tables, keys.into_iter().map(|(_, key)| (**key).clone()).collect()).await?;
        let frames = futures::stream::try_unfold(dump, async |mut dump| {
            tokio::task::yield_now().await;
            Ok(dump.next().await?.map(|frame| (frame, dump)))
        });
        Ok(futures::stream::iter([Ok(MAGIC.to_vec())]).chain(frames).boxed())
    }

    /// Makes a database in `directory`, which must be empty or absent, with the expiry of every
    /// table held. If that fails, the directory is left as it was.
    pub fn restore(directory: impl AsRef<Path>, backup: impl Read + Send) -> Result<BackupContents> {
        let directory = directory.as_ref();
        let (reader, head) = Reader::open(backup)?;
        if entries_of(directory).is_ok_and(|entries| !entries.is_empty()) {
            return Err(Error::InUse(format!(
                "{} is not empty: restore into a new directory",
                directory.display()
            )));
        }
        let (existed, database) = (directory.exists(), Self::open_stopped(directory)?);
        let restored = wait_for(async move || database.load_file(reader, head).await);
        if restored.is_err() {
            for path in entries_of(directory).unwrap_or_default() {
                // Whatever stays behind is marked as unfinished, and will not open.
                let _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
            }
            if !existed {
                let _ = fs::remove_dir(directory);
            }
        }
        restored
    }

    /// As [`Self::restore`], into a store that has never been used. If that fails, the store will not
    /// open until it has been emptied.
    pub fn restore_on(store: impl Store, backup: impl Read + Send) -> Result<BackupContents> {
        let (reader, head) = Reader::open(backup)?;
        let database = Self::stopped_on(store)?;
        wait_for(async move || database.load_file(reader, head).await)
    }

    async fn load_file(&self, mut reader: Reader<impl Read>, head: Head) -> Result<BackupContents> {
        let Head { taken_at, test_clock, keys, .. } = head;
        let now = if test_clock { taken_at } else { self.real_time().max(taken_at) };
        let begun = self.write(async move |txn| {
            if txn.root.last_id != Id::SYSTEM || txn.root.time > Timestamp::EPOCH {
                return Err(Error::InUse("the store has been used: restore into a new one".into()));
            }
            txn.now = taken_at.into();
            (txn.root.test_clock, txn.root.is_being_restored) = (test_clock, true);
            keys.iter().for_each(|key| txn.save_key(key.clone()));
            txn.store_time();
            Ok(())
        });
        begun.await?;

        let mut frame = reader.next()?;
        while let Frame::Table(definition) = frame {
            let (Definition { table, stream_view_type }, position) =
                (*definition, reader.contents.tables.len() - 1);
            let begun = self.write(async move |txn| match table.id {
                Id::SYSTEM => txn.catalog.table_by_id(Id::SYSTEM).cloned(),
                _ => txn.begin_restore(&table, Restore { taken_at, ..Restore::default() }),
            });
            let mut loader = Loader::new(begun.await?, now);
            frame = loop {
                match reader.next()? {
                    Frame::Records(payload) => loader.add(self, &payload).await?,
                    other => break other,
                }
            };
            loader.finish(self, stream_view_type).await?;
            reader.contents.tables[position].items_overdue = Some(loader.items_overdue);
        }
        let ended = self.write(async |txn| {
            txn.root.is_being_restored = false;
            txn.store_time();
            Ok(())
        });
        ended.await.map(|()| reader.into_contents())
    }
}

/// A freshly made volume has `lost+found`, and counts as empty.
fn entries_of(directory: &Path) -> io::Result<Vec<std::path::PathBuf>> {
    let paths = fs::read_dir(directory)?.map(|entry| Ok(entry?.path()));
    paths.filter(|path| !path.as_ref().is_ok_and(|path| path.ends_with("lost+found"))).collect()
}
