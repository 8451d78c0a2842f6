//! Tables, streams, backups and access keys. A catalog is never changed once it has been published.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use ebbdb_model::{
    Item, Kind,
    key::{KeyAttribute, KeyFault, KeySchema},
    refuse,
};
use ebbdb_store::Snapshot;
use serde::{Deserialize, Serialize};

use crate::{
    AccessKey, Error, ExpiryPolicy, PolicyChange, Result, Timestamp,
    api::Settings,
    backup::{Backup, Restore},
    expiry::Expiry,
    index::Index,
    layout::{self, Id, Section},
    list::List,
    stream::Stream,
};

/// How long DynamoDB remembers the `ClientRequestToken` of a transaction.
const TOKEN_SECONDS: u64 = 600;
pub(crate) const TOKEN_KEY: &str = "token";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Table {
    pub id: Id,
    pub name: String,
    pub created_at: Timestamp,
    pub key: KeySchema,
    pub indexes: Vec<Index>,
    pub expiry: Expiry,
    /// The stream that its changes go to.
    pub stream: Option<Id>,
    /// That stream, or else the last one that it had.
    pub latest_stream: Option<Id>,
    pub settings: Settings,
    /// Only with a `MaxItemsPerPartition`.
    pub list: Option<List>,
    pub restore: Option<Restore>,
}

impl Section for Table {
    const TAG: u8 = b't';
}

impl Table {
    pub fn new(id: Id, name: &str, key: KeySchema, policy: ExpiryPolicy, now: Timestamp) -> Self {
        Self {
            id,
            name: name.into(),
            created_at: now,
            key,
            indexes: Vec::new(),
            expiry: Expiry::new(policy),
            stream: None,
            latest_stream: None,
            settings: Settings::default(),
            list: None,
            restore: None,
        }
    }

    /// Transaction tokens are items of a nameless table, so they expire like any others.
    fn of_tokens() -> Self {
        let key = KeySchema {
            partition: vec![KeyAttribute { name: TOKEN_KEY.into(), kind: Kind::S }],
            sort: vec![],
        };
        let policy = ExpiryPolicy { max_age_seconds: Some(TOKEN_SECONDS), ..ExpiryPolicy::default() };
        Self::new(Id::SYSTEM, "", key, policy, Timestamp::EPOCH)
    }

    /// The key of the record that holds `item`.
    pub fn record_key_of(&self, item: &Item) -> Result<Vec<u8>> {
        let mut key = self.id.start_key();
        match self.key.encode(item, &mut key) {
            Ok(()) => Ok(key),
            Err(fault @ (KeyFault::Missing(_) | KeyFault::WrongKind(..))) => {
                Err(Error::KeyMismatch(fault.into()))
            }
            Err(fault) => Err(Error::Invalid(fault.into())),
        }
    }

    /// The key of the record that a request's `Key` names: the key attributes and nothing else.
    pub fn record_key(&self, named: &Item) -> Result<Vec<u8>> {
        match self.record_key_of(named) {
            Ok(key) if named.attributes().all(|(name, _)| self.key.contains(name)) => Ok(key),
            Ok(_) | Err(Error::KeyMismatch(_)) => Err(Error::key_mismatch()),
            Err(other) => Err(other),
        }
    }

    pub fn is_being_restored(&self) -> bool {
        self.restore.as_ref().is_some_and(|restore| restore.in_progress)
    }

    pub fn changed_policy(&self, change: &PolicyChange) -> Result<ExpiryPolicy> {
        let policy = self.expiry.policy().changed(change)?;
        if policy.max_items_per_partition.is_some() && self.key.sort.is_empty() {
            refuse!("MaxItemsPerPartition needs a table with a sort key, and {} has none", self.name);
        }
        Ok(policy)
    }

    pub fn index(&self, name: &str) -> Option<&Index> {
        self.indexes.iter().find(|index| index.name == name)
    }

    /// The key attributes of the table and of its indexes, with repeats.
    pub fn key_attributes(&self) -> impl Iterator<Item = &KeyAttribute> {
        self.key.attributes().chain(self.indexes.iter().flat_map(|index| index.key.attributes()))
    }
}

#[derive(Clone, Default)]
pub(crate) struct Catalog {
    by_name: BTreeMap<Arc<str>, Arc<Table>>,
    by_id: BTreeMap<Id, Arc<Table>>,
    pub streams: BTreeMap<Id, Arc<Stream>>,
    pub backups: BTreeMap<Id, Arc<Backup>>,
    /// By their public ids, each with the id that it is stored under.
    pub keys: BTreeMap<String, (Id, Arc<AccessKey>)>,
}

impl Catalog {
    pub async fn load(snapshot: &dyn Snapshot) -> Result<Self> {
        let mut catalog = Self::default();
        catalog.by_id.insert(Id::SYSTEM, Arc::new(Table::of_tokens()));
        for (_, table) in layout::load_all(snapshot).await? {
            catalog.insert(Arc::new(table));
        }
        let streams = layout::load_all(snapshot).await?;
        catalog.streams = streams.into_iter().map(|(id, stream)| (id, Arc::new(stream))).collect();
        let backups = layout::load_all(snapshot).await?;
        catalog.backups = backups.into_iter().map(|(id, backup)| (id, Arc::new(backup))).collect();
        let keys = layout::load_all::<AccessKey>(snapshot).await?;
        catalog.keys = keys.into_iter().map(|(id, key)| (key.id.clone(), (id, Arc::new(key)))).collect();
        Ok(catalog)
    }

    pub fn has_table(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    /// The table whose items a request names.
    pub fn table(&self, name: &str) -> Result<&Arc<Table>> {
        self.by_name.get(name).filter(|table| !table.is_being_restored()).ok_or_else(Error::no_such_table)
    }

    /// As [`Self::table`], with the longer messages of the operations that manage tables.
    pub fn managed_table(&self, name: &str) -> Result<&Arc<Table>> {
        match self.described_table(name)? {
            table if table.is_being_restored() => {
                Err(Error::InUse(format!("Table is being restored: {name}")))
            }
            table => Ok(table),
        }
    }

    /// The table, even if it is being restored.
    pub fn described_table(&self, name: &str) -> Result<&Arc<Table>> {
        let missing = || Error::NotFound(format!("Requested resource not found: Table: {name} not found"));
        self.by_name.get(name).ok_or_else(missing)
    }

    pub fn table_by_id(&self, id: Id) -> Result<&Arc<Table>> {
        self.by_id.get(&id).ok_or_else(Error::no_such_table)
    }

    /// In order of name.
    pub fn tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.by_name.values()
    }

    /// The backups and the restored tables that are not finished.
    pub fn transfers(&self) -> BTreeSet<Id> {
        let backups = self.backups.values().filter(|backup| backup.size_bytes.is_none());
        let tables = self.tables().filter(|table| table.is_being_restored());
        backups.map(|backup| backup.id).chain(tables.map(|table| table.id)).collect()
    }

    pub fn insert(&mut self, table: Arc<Table>) {
        self.by_name.insert(table.name.as_str().into(), table.clone());
        self.by_id.insert(table.id, table);
    }

    pub fn remove(&mut self, table: &Table) {
        self.by_name.remove(table.name.as_str());
        self.by_id.remove(&table.id);
    }
}
