//! Logs the writes that probably did not do what was meant, at a bounded rate and without their contents.

use std::{collections::BTreeMap, time::Duration};

use super::Txn;
use crate::{Timestamp, catalog::Table, expiry::Suspect, layout::Id};

const QUIET_FOR: Duration = Duration::from_secs(60);

/// Until when each table stays quiet about suspect writes, and about late updates.
#[derive(Default)]
pub(super) struct Notices {
    suspect_writes: BTreeMap<Id, Timestamp>,
    late_updates: BTreeMap<Id, Timestamp>,
}

fn may_log(quiet_until: &mut BTreeMap<Id, Timestamp>, table: Id, now: Timestamp) -> bool {
    let is_due = quiet_until.get(&table).is_none_or(|until| *until <= now);
    if is_due {
        quiet_until.retain(|_, until| *until > now);
        quiet_until.insert(table, now + QUIET_FOR);
    }
    is_due
}

impl Txn {
    pub(super) fn note_suspect_write(&mut self, table: &Table, suspect: Suspect) {
        let count = &mut self.tallies.edit(table.id).suspect_writes;
        *count += 1;
        if may_log(&mut self.notices.suspect_writes, table.id, self.wall_time) {
            let (name, why) = (&table.name, suspect.explanation());
            tracing::warn!(table = name, suspect_writes = count, "the TTL attribute of a write {why}");
        }
    }

    pub(super) fn note_late_update(&mut self, table: &Table) {
        let count = &mut self.tallies.edit(table.id).late_updates;
        *count += 1;
        if may_log(&mut self.notices.late_updates, table.id, self.wall_time) {
            tracing::warn!(
                table = table.name,
                late_updates = count,
                "an update came after its item had expired, and began from an empty one"
            );
        }
    }
}
