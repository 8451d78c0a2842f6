//! Backups as files and in the store, and the hold that a restore puts on expiry.

use ebbdb_engine::{
    BackupContents, Database, Error, Options, Role, TestClock, Timestamp,
    api::{CreateAccessKey, CreateTable, PutItem},
};
use futures::{StreamExt, TryStreamExt, executor::block_on};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use crate::harness::{
    Rig,
    request::{TABLE, send},
    test_clock,
    time::START_MILLIS,
};

fn rig_after(lines: &str) -> Rig {
    let mut rig = Rig::new(test_clock());
    rig.run(lines);
    rig
}

fn backup_file(rig: &Rig) -> Vec<u8> {
    rig.gate.drive(async { rig.db().backup().await?.try_concat().await }).unwrap()
}

/// The restored database, opened a day after the scripts begin.
fn restored(file: &[u8]) -> Rig {
    let directory = TempDir::new().unwrap();
    Database::restore(&directory, file).unwrap();
    let start = Some(Timestamp::from_millis(START_MILLIS as u64 + 86_400_000));
    Rig::resume(directory, Options { test_clock: Some(TestClock { start }), ..test_clock() })
}

const SAMPLE: &str = "policy MaxAgeSeconds=100 RemovalDelaySeconds=50
    put gone ebb:ttl_ms=1
    put pinned ebb:ttl_ms=never owner=ann
    clock 1s
    put aged owner=ann rank=1
    put timed ebb:ttl_ms=5000";

#[test]
fn restore_holds_expiry_until_it_is_resumed() {
    restored(&backup_file(&rig_after(SAMPLE))).run(
        "scan => aged, pinned, timed
         query ann on=by_owner => aged, pinned
         get aged show=ebb:modified_at_ms => {ebb:modified_at_ms=1000000001000}
         get pinned show=ebb:ttl_ms => {ebb:ttl_ms=never}
         notes timed => ...Expiry is held...
         stream => nothing
         clock 30d
         restart
         describe StoredItems LagMillis => 3 0
         resume dry-run => 2 expiring
         resume => error: This change would expire 2 stored items...
         resume confirm => 2 expiring
         scan on=by_owner => pinned
         stream => Expire aged, Expire timed
         resume => 0 expiring",
    );
}

#[test]
fn rule_that_is_lifted_during_the_hold_expires_nothing() {
    restored(&backup_file(&rig_after(SAMPLE))).run(
        "policy MaxAgeSeconds=1 => 0 expiring
         policy MaxAgeSeconds=null
         update timed ebb:ttl_ms=1000
         resume => 0 expiring
         scan => aged, pinned, timed",
    );
}

#[test]
fn backup_keeps_what_could_still_be_undone_and_nothing_that_is_final() {
    let rig = rig_after(
        "policy MaxAgeSeconds=1 Removal=ON_ACCESS
         put sealed
         clock 2s
         policy MaxAgeSeconds=null
         put overdue ttl=999999999
         enable-ttl ttl",
    );
    restored(&backup_file(&rig)).run("disable-ttl ttl \n resume \n scan => overdue");
}

#[test]
fn backup_is_of_one_moment_whatever_is_written_meanwhile() {
    let mut rig = rig_after(&format!("fill 600 text={}", "x".repeat(1000)));
    let mut pieces = rig.gate.drive(rig.db().backup()).unwrap();
    let mut file: Vec<u8> = rig.gate.drive(pieces.by_ref().take(4).try_concat()).unwrap();
    rig.run("transact delete 000; delete 599; put later \n drop-table");
    file.extend(rig.gate.drive(pieces.try_concat()).unwrap());
    restored(&file).run("describe StoredItems => 600 \n batch-get 000 599 later => 000, 599");
}

#[test]
fn restore_keeps_keys_tokens_and_caps() {
    let rig = rig_after("policy MaxItemsPerPartition=2 \n put a \n transact-once token put b");
    let request = CreateAccessKey { role: Some(Role::Admin), table_pattern: None };
    let key = rig.gate.drive(rig.db().create_access_key(request)).unwrap();
    let directory = TempDir::new().unwrap();
    assert_eq!(Database::restore(&directory, &backup_file(&rig)[..]).unwrap().access_keys, 1);

    let mut rig = Rig::resume(directory, test_clock());
    let secret = rig.db().access_key(&key.description.access_key_id).unwrap().secret.clone();
    assert_eq!(secret, Some(key.secret_access_key));
    rig.run("delete b \n transact-once token put b \n put c \n put d \n scan => c, d");
}

#[test]
fn restore_says_how_much_would_expire() {
    // The scripts' real time is long past.
    let mut rig = Rig::new(Options::default());
    rig.run("put a ebb:ttl_ms=1000 \n put b");
    let contents = Database::restore(TempDir::new().unwrap(), &backup_file(&rig)[..]).unwrap();
    assert_eq!(json!(contents.tables), json!([{"TableName": TABLE, "Items": 2, "ItemsOverdue": 1}]));
}

#[test]
fn any_changed_or_missing_byte_is_noticed() {
    let file = backup_file(&rig_after(SAMPLE));
    assert_eq!(BackupContents::verify(&file[..]).unwrap().tables[0].items, 3);
    for position in 0..file.len() {
        let mut changed = file.clone();
        changed[position] ^= 1;
        for damaged in [&changed[..], &file[..position]] {
            assert!(
                matches!(BackupContents::verify(damaged), Err(Error::BadBackup(_))),
                "at byte {position}"
            );
        }
    }
    assert!(BackupContents::verify(&[&file[..], &[0]].concat()[..]).is_err());
}

#[test]
fn failed_restore_leaves_nothing_and_touches_no_other_directory() {
    let (file, directory) = (backup_file(&rig_after(SAMPLE)), TempDir::new().unwrap());
    let refusal = Database::restore(&directory, &file[..file.len() - 1]).unwrap_err();
    assert_eq!(refusal.to_string(), "the backup is damaged: it is cut short");
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);

    Database::restore(&directory, &file[..]).unwrap();
    assert!(Database::restore(&directory, &file[..]).unwrap_err().to_string().contains("is not empty"));
    Rig::resume(directory, test_clock()).run("scan => aged, pinned, timed");
}

fn create_backup(rig: &Rig, name: &str) -> String {
    let request = json!({"TableName": TABLE, "BackupName": name});
    let details = rig.gate.drive(send(rig.db(), Database::create_backup, request)).unwrap().backup_details;
    assert_eq!(details.backup_status, "AVAILABLE");
    details.backup_arn
}

fn restore_table(rig: &Rig, arn: &str, mut request: Json) -> Result<Json, Error> {
    (request["TargetTableName"], request["BackupArn"]) = (TABLE.into(), arn.into());
    let output = rig.gate.drive(send(rig.db(), Database::restore_table_from_backup, request))?;
    Ok(json!(output.table_description))
}

#[test]
fn stored_backup_outlives_its_table_and_restores_it_held() {
    let mut rig = rig_after(SAMPLE);
    let arn = create_backup(&rig, "nightly");
    assert!(matches!(restore_table(&rig, &arn, json!({})), Err(Error::TableExists(_))));
    rig.run("drop-table \n clock 1d \n restart");

    let table = restore_table(&rig, &arn, json!({"GlobalSecondaryIndexOverride": []})).unwrap();
    assert_eq!(table["RestoreSummary"]["SourceBackupArn"], arn);
    assert_eq!((&table["TableStatus"], &table["GlobalSecondaryIndexes"]), (&json!("ACTIVE"), &Json::Null));
    rig.run(
        "query p on=by_rank => aged
         describe Held => {BackupTakenAtMillis:1000000001000,ItemsOverdueWhenRestored:2}
         resume confirm => 2 expiring
         scan => pinned",
    );
}

#[test]
fn index_override_must_match_the_backup() {
    let mut rig = rig_after("put a");
    let arn = create_backup(&rig, "nightly");
    rig.run("drop-table");
    let other = json!([{
        "IndexName": "by_owner",
        "KeySchema": [{"AttributeName": "colour", "KeyType": "HASH"}],
        "Projection": {"ProjectionType": "KEYS_ONLY"},
    }]);
    let refusal = restore_table(&rig, &arn, json!({"GlobalSecondaryIndexOverride": other})).unwrap_err();
    assert!(refusal.to_string().contains("Index by_owner does not match"), "{refusal}");
}

#[test]
fn backups_are_listed_in_pages_and_deleted_whole() {
    let mut rig = rig_after("put a");
    let first = create_backup(&rig, "first");
    rig.run("clock 1s");
    create_backup(&rig, "second");
    let list = |rig: &Rig, request| {
        let page = rig.gate.drive(send(rig.db(), Database::list_backups, request)).unwrap();
        let names: Vec<_> =
            page.backup_summaries.into_iter().map(|summary| summary.details.backup_name).collect();
        (names.join(" "), page.last_evaluated_backup_arn)
    };
    assert_eq!(list(&rig, json!({"Limit": 1})), ("first".into(), Some(first.clone())));
    assert_eq!(list(&rig, json!({"ExclusiveStartBackupArn": first})), ("second".into(), None));
    assert_eq!(list(&rig, json!({"TimeRangeUpperBound": 1_000_000_001})).0, "first");
    assert_eq!(list(&rig, json!({"TableName": "other"})).0, "");

    let logged = rig.gate.keys_in(ebbdb_store::Space::Log);
    rig.gate.drive(send(rig.db(), Database::delete_backup, json!({"BackupArn": first}))).unwrap();
    rig.run("settle");
    assert_eq!(rig.gate.keys_in(ebbdb_store::Space::Log), logged - 4);
    let described = rig.gate.drive(send(rig.db(), Database::describe_backup, json!({"BackupArn": first})));
    assert!(matches!(described, Err(Error::BackupNotFound(_))));
}

#[test]
fn transfer_that_a_crash_interrupts_leaves_nothing_behind() {
    let mut rig = rig_after("put a");
    let arn = create_backup(&rig, "whole");
    rig.run("drop-table");
    let request = json!({"TargetTableName": TABLE, "BackupArn": arn});
    rig.crash_once_metadata_says(r#""in_progress":true"#, async |db| {
        drop(send(db, Database::restore_table_from_backup, request).await)
    });
    rig.run("get a => error: Requested resource not found \n keys => 0 of data, 0 queued");

    restore_table(&rig, &arn, json!({})).unwrap();
    let request = json!({"TableName": TABLE, "BackupName": "partial"});
    rig.crash_once_metadata_says(r#""size_bytes":null"#, async |db| {
        drop(send(db, Database::create_backup, request).await)
    });
    rig.run("get a => {}");
    let listed = rig.gate.drive(send(rig.db(), Database::list_backups, json!({}))).unwrap();
    assert_eq!(listed.backup_summaries.len(), 1);
}

#[test]
fn large_backup_is_made_in_the_background() {
    let db = Database::in_memory(Options::default()).unwrap();
    block_on(async {
        db.create_table(CreateTable::with_string_key(TABLE, "id")).await.unwrap();
        for id in 0..45 {
            let item =
                [("id", id.to_string().as_str().into()), ("text", "x".repeat(400_000).as_str().into())];
            db.put_item(PutItem { table_name: TABLE.into(), item: Some(item.into()), ..Default::default() })
                .await
                .unwrap();
        }
        let created =
            send(&db, Database::create_backup, json!({"TableName": TABLE, "BackupName": "large"})).await;
        let mut details = created.unwrap().backup_details;
        assert_eq!(details.backup_status, "CREATING");
        while details.backup_status == "CREATING" {
            db.settle().await.unwrap();
            let described =
                send(&db, Database::describe_backup, json!({"BackupArn": details.backup_arn})).await;
            details = described.unwrap().backup_description.backup_details;
        }
        assert!(details.backup_size_bytes.unwrap() > 45 * 400_000);
    });
}
