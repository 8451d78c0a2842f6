//! `ebbdb import`: its inputs, the order of its writes, bad rows and the summary.

use serde_json::json;

use crate::support::{Desk, START, Server, gzip, line, serve_on_test_clock, typed};

fn exported(sk: u64) -> String {
    format!("{}\n", json!({ "Item": { "pk": { "S": "p" }, "sk": { "N": sk.to_string() } } }))
}

#[test]
fn a_folder_that_dynamodb_exported_loads_without_its_manifests() {
    let desk = Desk::new();
    desk.write("dump/_started", "");
    desk.write("dump/manifest-summary.json", r#"{"version":"2020-06-30"}"#);
    desk.write("dump/manifest-files.md5", "00");
    desk.write("dump/notes.docx", "");
    desk.write("dump/data/a.json.gz", [gzip(exported(1)), gzip(exported(2))].concat());
    desk.write("dump/data/b.JSON.GZ", gzip(exported(3)));
    desk.write("dump/data/empty.json.gz", gzip(""));
    desk.write("more", exported(4));
    let run = desk.run("import dump more").ok();
    assert_eq!(run.out.lines().next(), Some("Imported 4 rows into Things: 0 already expired, 0 suspect."));
    assert_eq!(
        run.err.replace('\\', "/"),
        "dump/notes.docx: skipped, as it is not named like JSON, CSV or TSV\n"
    );
    assert_eq!(desk.values("sk"), typed("N", ["1", "2", "3", "4"]));
}

#[test]
fn standard_input_takes_every_format_gzipped_or_not() {
    let desk = Desk::new();
    let bare_typed = r#"{"pk":{"S":"p"},"sk":{"N":"1"}}"#;
    let spaced = r#" { "Item": {"pk": {"S": "p"}, "sk": {"N": "1"}} }"#;
    for text in [&exported(1), &line(1, ""), bare_typed, spaced, "pk,sk\np,1\n", "pk\tsk\np\t1"] {
        for input in [text.into(), gzip(text)] {
            desk.empty_table();
            assert_eq!(desk.pipe(input, "import -").ok().err, "", "no progress bar without a terminal");
            assert_eq!(desk.items(), [json!({ "pk": { "S": "p" }, "sk": { "N": "1" } })], "{text}");
        }
    }
}

#[test]
fn plain_json_keeps_every_digit_and_reads_binary_keys_from_base64() {
    let desk = Desk::new();
    let digits = "12345678901234567890123456789012345678";
    desk.load("a.jsonl", line(1, &format!(r#""Item":{{"n":[{digits},null,true]}},"hash":"AAE=""#)), "").ok();
    let list = json!({ "L": [{ "N": digits }, { "NULL": true }, { "BOOL": true }] });
    assert_eq!(desk.values("Item"), json!([{ "M": { "n": list } }]));
    assert_eq!(desk.values("hash"), typed("B", ["AAE="]));
}

#[test]
fn of_rows_with_one_key_the_last_wins_across_batches_and_files() {
    let desk = Desk::new();
    let round = |round| (0..300).map(|sk| line(sk, &format!("\"round\":{round}"))).collect::<String>();
    desk.write("a.jsonl", (0..9).map(round).collect::<String>());
    desk.write("b.jsonl", line(0, "\"round\":99") + &round(9));
    desk.run("import a.jsonl b.jsonl").ok();
    assert_eq!(desk.values("round"), typed("N", ["9"; 300]));
}

#[test]
fn a_later_row_wins_even_if_it_has_expired() {
    let desk = Desk::new();
    desk.load("a.jsonl", line(1, "") + &line(1, &format!("\"expires\":{}", START - 1)), "").ok();
    assert_eq!(desk.values("sk"), json!([]));
}

#[test]
fn a_capped_list_ends_as_if_the_rows_had_been_put_in_order() {
    let desk = Desk::new();
    desk.call("UpdateExpiryPolicy", json!({ "ExpiryPolicy": { "MaxItemsPerPartition": 3 } }));
    let run = desk.pipe((1..=200).map(|sk| line(sk, "")).collect::<String>(), "import -").ok();
    assert!(run.out.contains("evicted 197 items"), "{run:?}");
    assert_eq!(desk.values("sk"), typed("N", ["198", "199", "200"]));
}

#[test]
fn the_summary_counts_expired_rows_and_suspect_ones_by_kind() {
    let (past, now) = (format!("\"expires\":{}", START - 1), format!("\"expires\":{START}"));
    let rows = [
        &now,
        &past,
        &format!("{past},\"ebb:ttl_ms\":\"never\""),
        &format!("\"ebb:expires_at_ms\":{}", START * 1000 - 1),
        "\"expires\":\"soon\"",
        "\"expires\":0",
        "\"expires\":3600",
        "\"expires\":1461925380000",
        "\"expires\":1e30",
        "\"Expires\":1",
    ];
    let rows: String = rows.iter().zip(1..).map(|(more, sk)| line(sk, more)).collect();
    assert_eq!(
        Desk::new().load("a.jsonl", rows, "").ok().out,
        "Imported 10 rows into Things: 2 already expired, 5 suspect.
  2 rows: the deadline has passed (first at a.jsonl, line 2)
  1 row: expires is not a Number, so it is ignored (first at a.jsonl, line 5)
  1 row: expires is 0 or less, so it is ignored (first at a.jsonl, line 6)
  1 row: expires was more than five years old when it was written or TTL was enabled, so it is ignored (first at a.jsonl, line 7)
  1 row: expires looks like milliseconds, but is read as seconds and so lies far ahead (first at a.jsonl, line 8)
  1 row: expires is too large to be a time, so it means never (first at a.jsonl, line 9)
  1 row: expires is missing (first at a.jsonl, line 10)
"
    );
}

#[test]
fn a_bad_row_is_named_and_the_rows_around_it_go_in() {
    let desk = Desk::new();
    let good = |range: std::ops::Range<u64>| range.map(|sk| line(sk, "")).collect::<String>();
    for (bad, cause) in [
        ("{\"pk\":\n".into(), "it is not a JSON object"),
        ("// comment\n".into(), "it is not a JSON object"),
        ("{\"pk\":\"p\"}\n".into(), "Missing the key sk"),
        ("{\"pk\":\"p\",\"sk\":\"7\"}\n".into(), "Type mismatch for key sk"),
        (exported(0).replace("\"0\"", "\"x\""), "cannot be converted to a numeric value: x"),
        (line(0, "").replace('\n', "\r") + &line(0, ""), "only CR between them"),
        (line(0, &format!("\"n\":{}", "1".repeat(39))), "more than 38 significant digits"),
        (line(0, &format!("\"deep\":{}{}", "[".repeat(9999), "]".repeat(9999))), "nested too deeply"),
        // Only the server finds fault with these, and it refuses the whole batch.
        (line(0, "\"ebb:ttl_ms\":0"), "ebb:ttl_ms must be above 0"),
        (line(0, "\"team\":7"), "Type mismatch for Index Key"),
        (line(0, &format!("\"big\":\"{}\"", "x".repeat(500_000))), "Item size has exceeded"),
    ] {
        let run = desk.load("a.jsonl", good(0..50) + "\n" + &bad + &good(50..100), "").failed(cause);
        assert!(
            run.err.starts_with("a.jsonl, line 52: ") && run.err.contains("left out 1 bad row"),
            "{run:?}"
        );
        assert!(run.out.starts_with("Imported 100 rows"), "{run:?}");
        assert_eq!(desk.items().len(), 100, "{cause}");
    }
}

#[test]
fn too_many_bad_rows_stop_the_import_with_all_earlier_rows_written() {
    let desk = Desk::new();
    let rows = line(1, "") + "?\n" + &line(2, "") + "?\n" + &line(3, "");
    desk.load("a.jsonl", rows, "--max-bad-rows 1")
        .failed("stopped in a.jsonl: nothing after line 4 was read");
    assert_eq!(desk.values("sk"), typed("N", ["1", "2"]));
}

#[test]
fn a_file_that_cannot_be_rows_is_refused_with_its_cause() {
    let desk = Desk::new();
    let whole = gzip((0..1000).map(|sk| line(sk, "")).collect::<String>());
    desk.load("a.json.gz", &whole[..whole.len() - 4], "").failed("cut short or damaged at line");
    desk.load("a.json", "[\n{\"pk\":\"p\"}\n]", "").failed("it is a JSON document");
    desk.load("a.json", "{\n\"Items\": []\n}", "").failed("it is a JSON document");
    desk.load("a.xlsx", "PK\x03\x04", "").failed("save the sheet as CSV");
    desk.load("a.json", line(1, ""), "--format dynamodb").failed("not of the form {\"Item\": ...}");
    desk.load("a.json", line(1, ""), "--type sk=N").failed("--type is for CSV and TSV");
}

#[test]
fn a_wrong_name_or_flag_is_found_before_anything_is_written() {
    let desk = Desk::new();
    desk.load("a.jsonl", line(1, ""), "missing.jsonl").failed("cannot read missing.jsonl");
    for flag in ["--format xml", "--type zip", "--type zip=date", "--time-zone CST", "--encoding klingon"] {
        assert_eq!(desk.run(&format!("import a.jsonl {flag}")).code, Some(2), "{flag}");
    }
    assert_eq!(desk.values("sk"), json!([]));
}

#[test]
fn a_key_that_may_not_write_stops_the_import_and_blames_no_row() {
    let desk = Desk::new();
    desk.write("a.jsonl", (0..5000).map(|sk| line(sk, "")).collect::<String>());
    let reader = desk.server.create_key(&desk.server.lock(), "READ", None);
    let output = desk.command("import a.jsonl").envs(reader.environment()).output().unwrap();
    let complaint = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && output.stdout.starts_with(b"Imported 0 rows"));
    assert!(complaint.contains("AccessDeniedException") && complaint.lines().count() == 1, "{complaint}");
}

#[test]
fn throttling_is_waited_out() {
    // The lanes need more connections than this, so the surplus is throttled until others close.
    let mut serve = serve_on_test_clock();
    let desk = Desk::on(Server::start(serve.args(["--max-connections", "12"])));
    let run = desk.pipe((0..2000).map(|sk| line(sk, "")).collect::<String>(), "import -").ok();
    assert!(run.out.starts_with("Imported 2,000 rows"), "{run:?}");
}
