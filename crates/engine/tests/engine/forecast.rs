//! ForecastExpiry, on whole tables and on samples.

use ebbdb_engine::Database;
use serde_json::{Value as Json, json};

use crate::harness::{
    Rig,
    request::{TABLE, send},
    test_clock,
    time::START_MILLIS,
};

fn forecast(rig: &Rig, mut request: Json) -> Json {
    request["TableName"] = TABLE.into();
    json!(rig.gate.drive(send(rig.db(), Database::forecast_expiry, request)).unwrap())
}

/// The buckets that hold anything, by the seconds from the start until their ends.
fn buckets(forecast: &Json) -> Vec<(i64, u64)> {
    let all = forecast["Buckets"].as_array().unwrap().iter();
    let all = all.map(|bucket| {
        ((bucket["UntilMillis"].as_i64().unwrap() - START_MILLIS) / 1000, bucket["Items"].as_u64().unwrap())
    });
    all.filter(|(_, items)| *items > 0).collect()
}

#[test]
fn items_are_counted_by_deadline_in_items_and_bytes() {
    let mut rig = Rig::new(test_clock());
    rig.run(
        "policy RemovalDelaySeconds=60
         batch put a ebb:ttl_ms=60000; put b ebb:ttl_ms=60001; put c ebb:ttl_ms=86400000
         batch put d ebb:expires_at_ms=999999999999; put e ebb:ttl_ms=never; put f",
    );
    let forecast = forecast(&rig, json!({}));
    assert_eq!(buckets(&forecast), [(60, 1), (300, 1), (86_400, 1)]);
    assert_eq!(forecast["Overdue"], json!({"Items": 1, "Bytes": 6}));
    assert_eq!(forecast["NeverExpiring"], json!({"Items": 2, "Bytes": 12}));
    assert_eq!((&forecast["ItemsExpiringNow"], &forecast["Sampled"]), (&json!(0), &json!(false)));
}

#[test]
fn proposals_are_tried_out_and_change_nothing() {
    let mut rig = Rig::new(test_clock());
    rig.run("enable-ttl ttl \n batch put a born=999999000; put b born=1000000100; put c \n clock 10s");
    let expiring = |request| forecast(&rig, request)["ItemsExpiringNow"].clone();
    assert_eq!(expiring(json!({"AttributeName": "born"})), 1);
    assert_eq!(expiring(json!({"AttributeName": "ttl"})), 0);
    assert_eq!(expiring(json!({"ExpiryPolicy": {"MaxAgeSeconds": 9}})), 3);
    assert_eq!(expiring(json!({"ExpiryPolicy": {"MaxAgeSeconds": 10}})), 0);
    assert_eq!(expiring(json!({"AttributeName": "born", "ExpiryPolicy": {"MaxItemsPerPartition": 1}})), 2);
    rig.run("scan => a, b, c");
}

#[test]
fn suspect_values_are_told_apart_with_a_few_of_their_keys() {
    let mut rig = Rig::new(test_clock());
    rig.run("fill 7 ttl=1000000000000 \n batch put old ttl=1; put text ttl=soon; put zero ttl=0; put good ttl=1000000005");
    let forecast = forecast(&rig, json!({"AttributeName": "ttl"}));
    let suspects = forecast["Suspect"].as_array().unwrap().iter().map(|suspects| {
        let keys = suspects["SampleKeys"].as_array().unwrap();
        format!("{} {} {} {}", suspects["Kind"], suspects["Count"], keys.len(), keys[0]["sk"]["S"])
            .replace('"', "")
    });
    let expected =
        ["NOT_A_NUMBER 1 1 text", "NOT_POSITIVE 1 1 zero", "TOO_OLD 1 1 old", "MILLISECONDS 7 5 000"];
    assert_eq!(suspects.collect::<Vec<_>>(), expected);
    assert_eq!(buckets(&forecast), [(60, 1), (999_000_000_000, 7)]);
}

fn fill(rig: &mut Rig, count: usize, member: impl Fn(usize) -> String) {
    for start in (0..count).step_by(25) {
        assert_eq!(
            rig.ask(&format!("batch {}", (start..start + 25).map(&member).collect::<Vec<_>>().join("; "))),
            "ok"
        );
    }
}

#[test]
fn sample_estimates_a_large_table_but_never_misses_a_loss() {
    let mut rig = Rig::new(test_clock());
    fill(&mut rig, 10_000, |n| format!("put {n}/a {}", if n % 2 == 0 { "ttl=999999999" } else { "" }));
    let sampled = forecast(&rig, json!({"AttributeName": "ttl", "SampleSize": 2000}));
    assert_eq!(sampled["Sampled"], true);
    assert!((4750..5250).contains(&sampled["ItemsExpiringNow"].as_u64().unwrap()), "{sampled}");

    rig.run("put needle/a born=999999999");
    let rare = forecast(&rig, json!({"AttributeName": "born", "SampleSize": 2000}));
    assert_eq!((&rare["ItemsExpiringNow"], &rare["Sampled"]), (&json!(1), &json!(false)));
}

#[test]
fn one_huge_partition_does_not_mislead_a_sample() {
    for huge in ["x", "y", "z"] {
        let mut rig = Rig::new(test_clock());
        fill(&mut rig, 5000, |n| {
            if n < 4000 { format!("put {n}/a") } else { format!("put {huge}/{n} ebb:ttl_ms=1000") }
        });
        let forecast = forecast(&rig, json!({"SampleSize": 1000}));
        assert_eq!(buckets(&forecast), [(60, 1000)], "{forecast}");
    }
}
