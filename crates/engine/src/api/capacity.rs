//! The capacity units that DynamoDB would have charged. They are reported, never enforced.

use std::collections::BTreeMap;

use ebbdb_model::Item;

use super::{ReturnCapacity, ReturnMetrics};
use crate::{
    catalog::Table,
    index::Index,
    read::{Page, Source},
    write::Outcome,
};

const READ_UNIT_BYTES: usize = 4096;
const WRITE_UNIT_BYTES: usize = 1024;

replies! {
    #[derive(Default)]
    pub struct Capacity {
        pub capacity_units: f64,
        /// Only transactions say which kind of unit they used.
        pub read_capacity_units: Option<f64>,
        pub write_capacity_units: Option<f64>,
    }

    #[derive(Default)]
    pub struct ConsumedCapacity {
        pub table_name: String,
        #[serde(flatten)]
        pub total: Capacity,
        pub table: Option<Capacity>,
        pub local_secondary_indexes: Option<BTreeMap<String, Capacity>>,
        pub global_secondary_indexes: Option<BTreeMap<String, Capacity>>,
    }

    pub struct ItemCollectionMetrics {
        pub item_collection_key: Item,
        #[serde(rename = "SizeEstimateRangeGB")]
        pub size_estimate_range_gb: [f64; 2],
    }
}

impl ItemCollectionMetrics {
    pub(super) fn of(outcome: &Outcome, wanted: &Option<ReturnMetrics>) -> Option<Self> {
        let (key, bytes) = outcome.collection.as_ref().filter(|_| *wanted == Some(ReturnMetrics::Size))?;
        let gigabytes = bytes.div_ceil(1 << 30).max(1);
        Some(Self { item_collection_key: key.clone(), size_estimate_range_gb: [0.0, gigabytes as f64] })
    }

    pub(super) fn by_table(
        outcomes: &[Outcome],
        wanted: &Option<ReturnMetrics>,
    ) -> Option<BTreeMap<String, Vec<Self>>> {
        let mut tables = BTreeMap::<String, Vec<Self>>::new();
        for (outcome, metrics) in
            outcomes.iter().filter_map(|outcome| Some((outcome, Self::of(outcome, wanted)?)))
        {
            let collections = tables.entry(outcome.table.name.clone()).or_default();
            collections.retain(|earlier| earlier.item_collection_key != metrics.item_collection_key);
            collections.push(metrics);
        }
        (!tables.is_empty()).then_some(tables)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    EventualRead,
    ConsistentRead,
    TransactionalRead,
    Write,
    TransactionalWrite,
}

impl Access {
    pub fn read(consistent: Option<bool>) -> Self {
        if consistent == Some(true) { Self::ConsistentRead } else { Self::EventualRead }
    }

    fn units(self, bytes: usize) -> f64 {
        let (unit_bytes, factor) = match self {
            Self::EventualRead => (READ_UNIT_BYTES, 0.5),
            Self::ConsistentRead => (READ_UNIT_BYTES, 1.0),
            Self::TransactionalRead => (READ_UNIT_BYTES, 2.0),
            Self::Write => (WRITE_UNIT_BYTES, 1.0),
            Self::TransactionalWrite => (WRITE_UNIT_BYTES, 2.0),
        };
        bytes.div_ceil(unit_bytes).max(1) as f64 * factor
    }
}

impl Capacity {
    fn add(&mut self, access: Access, bytes: usize) {
        self.capacity_units += access.units(bytes);
        match access {
            Access::TransactionalRead => self.read_capacity_units = Some(self.capacity_units),
            Access::TransactionalWrite => self.write_capacity_units = Some(self.capacity_units),
            _ => {}
        }
    }
}

/// Adds up one request's units by table. It does nothing unless the request asked for them.
pub(super) struct Meter {
    by_index: bool,
    tables: Option<Vec<ConsumedCapacity>>,
}

impl Meter {
    pub fn new(wanted: &Option<ReturnCapacity>) -> Self {
        let by_index = *wanted == Some(ReturnCapacity::Indexes);
        Self { by_index, tables: (by_index || *wanted == Some(ReturnCapacity::Total)).then(Vec::new) }
    }

    pub fn charge(&mut self, table: &Table, access: Access, bytes: usize) -> &mut Self {
        self.charge_part(table, None, access, bytes);
        self
    }

    pub fn charge_write(&mut self, outcome: &Outcome, access: Access) -> &mut Self {
        let table = &outcome.table;
        for (id, bytes) in &outcome.index_writes {
            self.charge_part(table, table.indexes.iter().find(|index| index.id == *id), access, *bytes);
        }
        self.charge(table, access, outcome.size)
    }

    pub fn charge_writes(&mut self, outcomes: &[Outcome], access: Access) -> &mut Self {
        outcomes.iter().fold(self, |meter, outcome| meter.charge_write(outcome, access))
    }

    /// Each of the `ranges` that the page reached costs at least one read, even if it was empty.
    pub fn charge_page(&mut self, source: Source, page: &Page, ranges: usize, access: Access) -> &mut Self {
        self.charge_part(source.table, source.index, access, page.bytes.max(ranges * READ_UNIT_BYTES));
        page.fetched.iter().for_each(|bytes| self.charge_part(source.table, None, access, *bytes));
        self
    }

    fn charge_part(&mut self, table: &Table, index: Option<&Index>, access: Access, bytes: usize) {
        let Some(tables) = &mut self.tables else { return };
        let position =
            tables.iter().position(|consumed| consumed.table_name == table.name).unwrap_or_else(|| {
                tables
                    .push(ConsumedCapacity { table_name: table.name.clone(), ..ConsumedCapacity::default() });
                tables.len() - 1
            });
        let consumed = &mut tables[position];
        consumed.total.add(access, bytes);
        if self.by_index {
            let own = consumed.table.get_or_insert_default();
            let Some(index) = index else { return own.add(access, bytes) };
            let indexes = if index.global {
                &mut consumed.global_secondary_indexes
            } else {
                &mut consumed.local_secondary_indexes
            };
            indexes.get_or_insert_default().entry(index.name.clone()).or_default().add(access, bytes);
        }
    }

    pub fn all(&mut self) -> Option<Vec<ConsumedCapacity>> {
        self.tables.take()
    }

    /// For a request about one table.
    pub fn one(&mut self) -> Option<ConsumedCapacity> {
        self.all()?.pop()
    }
}
