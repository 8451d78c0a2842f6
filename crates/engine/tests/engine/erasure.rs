//! What is removed leaves every file in time, on the real store with real time moved by hand.

use std::{fs, path::Path, sync::Arc, time::Duration};

use ebbdb_engine::{Database, Error, Options, Role, api::*};
use futures::executor::block_on;
use tempfile::TempDir;

use crate::harness::{
    request,
    time::{ManualTime, START_MILLIS, millis},
};

/// In the order in which they must go.
struct Site {
    db: Database,
    time: Arc<ManualTime>,
    directory: TempDir,
}

impl Site {
    fn open(directory: TempDir, time: Arc<ManualTime>) -> Self {
        let options = Options {
            time_source: time.clone(),
            erase_within: Duration::from_secs(3600),
            ..Options::default()
        };
        Self { db: Database::open(&directory, options).unwrap(), time, directory }
    }

    fn after(lines: &str) -> Self {
        let site = Self::open(TempDir::new().unwrap(), Arc::default());
        site.run(&format!("create-table \n put neighbour owner=intact \n {lines}"));
        site
    }

    fn restarted(self) -> Self {
        drop(self.db);
        Self::open(self.directory, self.time)
    }

    fn run(&self, lines: &str) {
        lines.lines().for_each(|line| drop(block_on(request(&self.db, line.trim())).unwrap()));
    }

    fn pass(&self, span: &str) {
        self.time.pass(millis(span));
        block_on(self.db.settle()).unwrap();
    }

    /// Lets time pass, and waits for the erasure that this sets off unasked.
    fn pass_and_erase(&self, span: &str) {
        self.pass(span);
        for _ in 0..30_000 {
            if self.db.erased_through() == Some(self.db.real_time()) {
                return;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        panic!("no erasure came");
    }

    fn holds(&self, text: &str) -> bool {
        fn search(path: &Path, text: &[u8]) -> bool {
            match fs::read_dir(path) {
                Ok(entries) => entries.flatten().any(|entry| search(&entry.path(), text)),
                Err(_) => {
                    fs::read(path).is_ok_and(|bytes| bytes.windows(text.len()).any(|window| window == text))
                }
            }
        }
        // Metadata spells a key as a list of numbers.
        let as_numbers = text.bytes().map(|byte| byte.to_string()).collect::<Vec<_>>().join(",");
        [text, &as_numbers].iter().any(|text| search(self.directory.path(), text.as_bytes()))
    }
}

#[test]
fn expired_deleted_and_replaced_items_leave_once_their_stream_records_have() {
    let site = Site::after(
        "put MARKER owner=MARKER colour=MARKER ebb:ttl_ms=1000
         put MARKER/MARKER ebb:ttl_ms=999999999
         delete MARKER/MARKER
         put replaced colour=MARKER
         put replaced colour=new",
    );
    site.pass("2s");
    site.pass_and_erase("30m");
    assert!(site.holds("MARKER"), "the stream still has it");
    site.pass("24h");
    site.pass_and_erase("30m");
    assert!(!site.holds("MARKER"));
    assert!(site.holds("intact"));
    assert_eq!(block_on(request(&site.db, "scan")).unwrap(), "neighbour, replaced");
}

#[test]
fn dropped_table_leaves_and_a_restart_forgets_no_debt() {
    let site = Site::after("policy MaxItemsPerPartition=5 \n put MARKER/a owner=MARKER ebb:ttl_ms=999999999");
    site.pass("25h");
    site.pass_and_erase("30m");
    site.run("drop-table");
    let site = site.restarted();
    site.pass("29m");
    assert!(site.holds("MARKER"));
    site.pass_and_erase("1m");
    assert!(!site.holds("MARKER"));
}

#[test]
fn revoked_secret_is_erased_on_demand() {
    let site = Site::after("get neighbour");
    let key =
        block_on(site.db.create_access_key(CreateAccessKey { role: Some(Role::Read), table_pattern: None }))
            .unwrap();
    block_on(
        site.db.revoke_access_key(RevokeAccessKey { access_key_id: Some(key.description.access_key_id) }),
    )
    .unwrap();
    assert!(site.holds(&key.secret_access_key));
    block_on(site.db.erase(NoParameters {})).unwrap();
    assert!(!site.holds(&key.secret_access_key));
}

#[test]
fn inserts_and_renewals_owe_nothing() {
    let site = Site::after("put a ebb:ttl_ms=999999999 \n update a ebb:ttl_ms=9999999999");
    site.pass("1m");
    assert_eq!(site.db.erased_through().unwrap().millis() as i64, START_MILLIS + 60_000);
}

#[test]
fn overdue_erasure_fails_the_health_check() {
    let site = Site::after("put a");
    // A backup that nobody reads keeps the old files.
    let backup = block_on(site.db.backup()).unwrap();
    site.run("delete a");
    site.pass("1h");
    site.db.health().unwrap();
    site.pass("1ms");
    assert!(matches!(site.db.health(), Err(Error::ErasureOverdue(_))));
    assert_eq!(site.db.erased_through().unwrap().millis() as i64, START_MILLIS);
    drop(backup);
    site.pass_and_erase("1ms");
    site.db.health().unwrap();
}
