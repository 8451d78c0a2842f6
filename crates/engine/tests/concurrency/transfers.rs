//! Tellers move money between accounts and auditors add it up, while the store flushes and compacts.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use ebbdb_engine::{Database, Error, Item, Options, Value, api::*};
use fastrand::Rng;
use futures::executor::block_on;

use crate::{TABLE, for_rounds, integer, key};

const ACCOUNTS: usize = 8;
const OPENING_BALANCE: i64 = 100;
const TELLERS: usize = 3;
const AUDITORS: usize = 2;
const TRANSFERS_PER_SHIFT: usize = 50;
const MAX_SHIFTS: usize = 200;
/// Write buffers of 256 KB, and a value cache that still takes an account.
const MEMORY_BYTES: u64 = 4 << 20;
/// Each transfer also writes a receipt this large, to fill those buffers.
const RECEIPT_BYTES: usize = 8 << 10;

#[test]
fn transfers_keep_their_sum_through_flushes_and_compactions() {
    for_rounds(&Options { memory_bytes: MEMORY_BYTES, ..Options::default() }, |db, directory, rng| {
        for account in 0..ACCOUNTS {
            let item = key(account).merged(&Item::from([("balance", OPENING_BALANCE.into())]));
            block_on(db.put_item(put(item))).unwrap();
        }
        let (mut expected, mut files) = ([OPENING_BALANCE; ACCOUNTS], DataFiles::default());
        for _ in 0..MAX_SHIFTS {
            for Transfer { from, to, amount } in audited_shift(db, rng) {
                expected[from] -= amount;
                expected[to] += amount;
            }
            assert_eq!(balances(db), expected);
            files.look_in(directory.path());
            if files.compacted_away() >= 8 {
                return;
            }
        }
        panic!("{} files were written, but only {} compacted away", files.ever.len(), files.compacted_away());
    });
}

/// Returns the transfers that were acknowledged.
fn audited_shift(db: &Database, rng: &mut Rng) -> Vec<Transfer> {
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..AUDITORS {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    let balances = balances(db);
                    assert_eq!(
                        balances.iter().sum::<i64>(),
                        OPENING_BALANCE * ACCOUNTS as i64,
                        "{balances:?}"
                    );
                    assert!(balances.iter().all(|&balance| balance >= 0), "{balances:?}");
                }
            });
        }
        let teller = |mut rng: Rng| {
            scope.spawn(move || {
                Vec::from_iter((0..TRANSFERS_PER_SHIFT).filter_map(|_| transfer(db, &mut rng)))
            })
        };
        let tellers: Vec<_> = (0..TELLERS).map(|_| teller(rng.fork())).collect();
        // The auditors must be told to stop even if a teller has panicked.
        let outcomes: Vec<_> = tellers.into_iter().map(|teller| teller.join()).collect();
        is_over.store(true, Relaxed);
        outcomes.into_iter().flat_map(Result::unwrap).collect()
    })
}

struct Transfer {
    from: usize,
    to: usize,
    amount: i64,
}

/// `None` if the account could not afford it.
fn transfer(db: &Database, rng: &mut Rng) -> Option<Transfer> {
    let (from, amount) = (rng.usize(..ACCOUNTS), rng.i64(1..50));
    let to = (from + rng.usize(1..ACCOUNTS)) % ACCOUNTS;
    let change = |account, sign, condition: Option<&str>| {
        let update = UpdateItem {
            table_name: TABLE.into(),
            key: Some(key(account)),
            update_expression: Some(format!("SET balance = balance {sign} :amount")),
            condition_expression: condition.map(Into::into),
            expression_attribute_values: Some([(":amount".into(), amount.into())].into()),
            ..Default::default()
        };
        TransactWriteItem { update: Some(update.into()), ..Default::default() }
    };
    let paper = Item::from([("paper", Value::binary(&[0; RECEIPT_BYTES]))]);
    let receipt = put(key(format!("receipt {}", rng.u8(..))).merged(&paper));
    let actions = vec![
        change(from, '-', Some("balance >= :amount")),
        change(to, '+', None),
        TransactWriteItem { put: Some(receipt.into()), ..Default::default() },
    ];
    match block_on(
        db.transact_write_items(TransactWriteItems { transact_items: Some(actions), ..Default::default() }),
    ) {
        Ok(_) => Some(Transfer { from, to, amount }),
        Err(Error::Canceled(reasons))
            if matches!(reasons[..], [Some(Error::ConditionFailed(_)), None, None]) =>
        {
            None
        }
        Err(error) => panic!("{error}"),
    }
}

fn put(item: Item) -> PutItem {
    PutItem { table_name: TABLE.into(), item: Some(item), ..Default::default() }
}

fn balances(db: &Database) -> Vec<i64> {
    let get = |account| GetItem { table_name: TABLE.into(), key: Some(key(account)), ..Default::default() };
    let gets = (0..ACCOUNTS).map(|account| TransactGetItem { get: get(account) }).collect();
    let output = block_on(
        db.transact_get_items(TransactGetItems { transact_items: Some(gets), ..Default::default() }),
    );
    output.unwrap().responses.iter().map(|account| integer(account.as_ref().unwrap(), "balance")).collect()
}

/// The store's tables of items. Only a flush makes the first ones, and only a compaction deletes any.
#[derive(Default)]
struct DataFiles {
    ever: BTreeSet<PathBuf>,
}

impl DataFiles {
    fn look_in(&mut self, directory: &Path) {
        let files = fs::read_dir(directory.join("store")).unwrap().flatten();
        let tables = files.filter(|file| file.file_name().to_string_lossy().starts_with("data-"));
        self.ever.extend(tables.map(|table| table.path()));
    }

    fn compacted_away(&self) -> usize {
        self.ever.iter().filter(|file| !file.exists()).count()
    }
}
