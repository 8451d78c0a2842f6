//! Making room in capped lists for the planned writes of one request.

use std::sync::Arc;

use ebbdb_store::Bytes;

use super::{Outcome, Plan, Txn};
use crate::{Error, Result, WhenFull, catalog::Table, record::Record};

/// How much of an older excess, left by pins that have since been lifted, one write clears.
const CATCH_UP: u64 = 32;

/// Whether the items that a request writes may push each other out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Together {
    /// They are separate writes that happen to travel together.
    Batch,
    /// Each of them must be there afterwards.
    Transaction,
}

/// The evictions that go with some plans.
#[derive(Default)]
pub(crate) struct Room {
    before: Vec<Eviction>,
    /// Of items that the plans themselves write.
    after: Vec<(Arc<Table>, Vec<u8>)>,
}

struct Eviction {
    table: Arc<Table>,
    key: Bytes,
    record: Record,
}

/// The position of a plan whose list is full, and the refusal.
pub(crate) struct NoRoom(pub usize, pub Error);

impl Txn {
    /// Reads and may fail, as planning does.
    pub async fn find_room(
        &mut self,
        plans: &[Plan<'_>],
        together: Together,
    ) -> Result<Result<Room, NoRoom>> {
        let now = self.now.trusted;
        let mut members: Vec<_> =
            (0..).zip(plans).filter_map(|(position, plan)| Some((plan.partition()?, position))).collect();
        members.sort();
        let mut room = Room::default();
        for members in members.chunk_by(|a, b| a.0 == b.0) {
            let (partition, table) = (&members[0].0, &plans[members[0].1].table);
            let writes = || members.iter().map(|(_, position)| (*position, &plans[*position]));
            let Ok(growth @ 1..) = u64::try_from(writes().map(|(_, plan)| plan.growth(now)).sum::<i64>())
            else {
                continue;
            };
            let excess = self.excess(table, partition, growth).await?;
            if excess == 0 {
                continue;
            }
            let when_full = table.expiry.policy().when_full;
            let (mut victims, mut own) = (Vec::new(), Vec::new());
            if when_full != WhenFull::Reject {
                let is_written = |key: &[u8]| writes().any(|(_, plan)| plan.key() == key);
                victims = self
                    .victims(table, partition, excess.min(growth + CATCH_UP) as usize, is_written)
                    .await?;
            }
            if when_full != WhenFull::Reject && together == Together::Batch {
                own.extend(
                    writes().filter(|(_, plan)| plan.writes_evictable(now)).map(|(_, plan)| plan.key()),
                );
                own.sort_by(|a, b| if when_full == WhenFull::EvictLowest { a.cmp(b) } else { b.cmp(a) });
                // As if it had been written last, so nothing of its own batch evicts it.
                own.pop();
            }
            let lacking = (excess.min(growth) as usize).saturating_sub(victims.len());
            if lacking > own.len() {
                let last =
                    writes().rfind(|(_, plan)| plan.growth(now) > 0).expect("something made the list grow");
                return Ok(Err(NoRoom(last.0, full(table))));
            }
            room.before.extend(victims.into_iter().map(|(key, record)| Eviction {
                table: table.clone(),
                key,
                record,
            }));
            room.after.extend(own[..lacking].iter().map(|key| (table.clone(), key.to_vec())));
        }
        Ok(Ok(room))
    }

    /// Applies `plans` with the evictions that were found for them.
    pub fn apply_all(&mut self, plans: Vec<Plan<'_>>, room: Room) -> Vec<Outcome> {
        room.before.iter().for_each(|Eviction { table, key, record }| self.evict(table, key, record));
        let outcomes = plans.into_iter().map(|plan| plan.apply(self)).collect();
        for (table, key) in room.after {
            let written = self.batch.get(ebbdb_store::Space::Data, &key).flatten().map(Record::decode);
            self.evict(&table, &key, &written.and_then(Result::ok).expect("a plan has just written it"));
        }
        outcomes
    }
}

fn full(table: &Table) -> Error {
    let policy = table.expiry.policy();
    let cap = policy.max_items_per_partition.unwrap_or_default();
    let why = match policy.when_full {
        WhenFull::Reject => "WhenFull is REJECT",
        _ => "nothing can be evicted: the other items are pinned, or part of this request",
    };
    Error::ListFull(format!(
        "This partition has reached the table's MaxItemsPerPartition of {cap}, and {why}"
    ))
}
