//! `ebbdb export`, and what comes back when its output is imported.

use std::{fs, io::Read};

use serde_json::{Value, json};

use crate::support::{Desk, START, line, typed};

fn put_every_kind_of_item(desk: &Desk) {
    let digits = "-1234567890123456789012345678901234567.8";
    desk.put(
        1,
        json!({
            "s": { "S": "a \"b\",\r\n\u{0}é😀" }, "n": { "N": digits }, "b": { "B": "AP8=" }, "hash": { "B": "AAE=" },
            "bool": { "BOOL": false }, "null": { "NULL": true }, "empty": { "S": "" }, "mixed": { "N": "1.234" },
            "ss": { "SS": ["a", "b;c"] }, "ns": { "NS": ["1", digits] }, "bs": { "BS": ["AA=="] },
            "l": { "L": [{ "N": "1" }, { "L": [] }] }, "m": { "M": { "k": { "SS": ["x"] } } },
        }),
    );
    desk.put(2, json!({ "ebb:ttl_ms": { "N": "60001" }, "mixed": { "S": "text" }, "n": { "N": "1.234" } }));
    desk.put(
        3,
        json!({ "ebb:ttl_ms": { "S": "never" }, "expires": { "N": "3600" }, "mixed": { "BOOL": true } }),
    );
    desk.put(4, json!({ "expires": { "N": format!("{}.5", START + 60) }, "Team": { "N": "7" } }));
    desk.put(5, json!({ "expires": { "S": "2016-01-01T00:00:00Z" }, "pk": { "S": "Total" } }));
}

#[test]
fn a_round_trip_keeps_every_type_digit_deadline_and_pin() {
    let desk = Desk::new();
    put_every_kind_of_item(&desk);
    let before = desk.items();
    assert_eq!(before[1]["ebb:expires_at_ms"], json!({ "N": (START * 1000 + 60_001).to_string() }));
    for name in ["a.json", "a.json.gz", "a.csv", "a.TSV.gz"] {
        assert_eq!(desk.run(&format!("export -o {name}")).ok().err, "Exported 5 items from Things.\n");
        assert_eq!(fs::read(desk.path(name)).unwrap().starts_with(&[0x1f, 0x8b]), name.ends_with("gz"));
        desk.empty_table();
        desk.server.advance_millis(1000);
        desk.run(&format!("import {name}")).ok();
        assert_eq!(desk.items(), before, "{name}");
    }
}

#[test]
fn each_format_is_spelled_as_documented() {
    let desk = Desk::new();
    desk.put(1, json!({ "b": { "B": "AP8=" }, "ns": { "NS": ["2", "1"] }, "ebb:ttl_ms": { "S": "never" } }));
    let typed = r#"{"b":{"B":"AP8="},"ebb:ttl_ms":{"S":"never"},"ns":{"NS":["1","2"]},"pk":{"S":"p"},"sk":{"N":"1"}}"#;
    assert_eq!(desk.run("export").ok().out, format!("{{\"Item\":{typed}}}\n"));
    let plain = r#"{"b":"AP8=","ebb:ttl_ms":"never","ns":[1,2],"pk":"p","sk":1}"#;
    assert_eq!(desk.run("export --format json").ok().out.trim_end(), plain);
    let sheet = desk.run("export --format csv").ok().out;
    assert!(sheet.starts_with("\"pk\",\"sk\","), "{sheet}");
}

#[test]
fn text_never_runs_as_a_formula_and_comes_back_unchanged() {
    let desk = Desk::new();
    let texts = [
        "=1+1",
        "+1+1",
        "-1+1",
        "@SUM(A1)",
        "\t=1",
        "\r=1",
        " =1",
        "＝1",
        "a;=1+1;",
        "a\n=1",
        "a;\"=1",
        "'=1",
        "''",
        "'tis",
        "007",
        "(7.25)",
        "１２",
        "1.5E+11",
        "1,5",
        "TRUE",
        "never",
        " ",
        "{\"N\":\"1\"}",
    ];
    for (text, sk) in texts.into_iter().zip(1..) {
        desk.put(sk, json!({ "pk": { "S": text }, "text": { "S": text }, text: { "L": [{ "S": text }] } }));
    }
    let before = desk.items();
    for (format, separator) in [("csv", b','), ("tsv", b'\t')] {
        let sheet = desk.run(&format!("export --format {format}")).ok().out;
        // The second is how a spreadsheet sees the file if it expects semicolons.
        for separator in [separator, b';'] {
            let mut reader = csv::ReaderBuilder::new();
            let reader =
                reader.delimiter(separator).has_headers(false).flexible(true).from_reader(sheet.as_bytes());
            for record in reader.into_records().map(Result::unwrap) {
                let runs = |cell: &str| cell.trim_start().starts_with(['=', '+', '-', '@', '＝']);
                assert!(!record.iter().any(runs), "{record:?}");
            }
        }
        desk.empty_table();
        desk.pipe(sheet, "import -").ok();
        assert_eq!(desk.items(), before, "{format}");
    }
}

#[test]
fn only_live_items_are_exported_even_where_reads_show_expired_ones() {
    for reads in ["HIDE", "SHOW"] {
        let desk = Desk::new();
        let policy = json!({ "ExpiredReads": reads, "RemovalDelaySeconds": 3600 });
        desk.call("UpdateExpiryPolicy", json!({ "ExpiryPolicy": policy }));
        desk.put(1, json!({ "ebb:ttl_ms": { "N": "999" } }));
        desk.put(2, json!({ "ebb:ttl_ms": { "N": "1000" } }));
        desk.put(3, json!({}));
        desk.server.advance_millis(1000);
        let exported = |flags: &str| -> Value {
            let lines = desk.run(&format!("export {flags}")).ok().out;
            lines
                .lines()
                .map(|line| serde_json::from_str::<Value>(line).unwrap()["Item"]["sk"].take())
                .collect()
        };
        assert_eq!(exported(""), typed("N", ["2", "3"]));
        assert_eq!(desk.run("export").err.contains("Left out 1 overdue item"), reads == "SHOW");
        assert_eq!(exported("--with-overdue")[0]["N"], if reads == "SHOW" { "1" } else { "2" });
    }
}

fn with_several_pages() -> Desk {
    let (desk, text) = (Desk::new(), format!("\"text\":\"{}\"", "x".repeat(100_000)));
    let row = |sk| line(sk, &text).replace("\"p\"", &format!("\"p{}\"", sk % 5));
    desk.pipe((0..60).map(row).collect::<String>(), "import -").ok();
    desk
}

#[test]
fn every_page_of_every_segment_is_exported_once_and_in_a_steady_order() {
    let desk = with_several_pages();
    let (before, lines) = (desk.items(), desk.run("export").ok().out);
    assert_eq!(lines.lines().count(), 60);
    desk.empty_table();
    desk.pipe(&lines, "import -").ok();
    assert!(desk.items() == before && desk.run("export").ok().out == lines);
}

#[test]
fn a_reader_that_stops_early_ends_the_export_quietly() {
    let desk = with_several_pages();
    for format in ["dynamodb", "csv"] {
        let mut export = desk.command(&format!("export --format {format}")).spawn().unwrap();
        export.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        let output = export.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn an_export_that_fails_leaves_the_old_file_and_nothing_else() {
    let desk = Desk::new();
    desk.put(1, (0..17_000).map(|column| (format!("c{column}"), json!({ "NULL": true }))).collect());
    desk.write("a.csv", "old");
    desk.run("export -o a.csv").failed("16384 columns");
    assert_eq!(fs::read_to_string(desk.path("a.csv")).unwrap(), "old");
    assert_eq!(fs::read_dir(desk.path("")).unwrap().count(), 1);
    desk.run("export -o missing/a.json").failed("cannot write missing/a.json");
}

#[cfg(unix)]
#[test]
fn the_file_is_private_to_its_owner_and_a_link_to_it_stays_a_link() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let desk = Desk::new();
    desk.write("a.json", "old");
    symlink("a.json", desk.path("latest")).unwrap();
    desk.run("export -o latest").ok();
    let file = fs::metadata(desk.path("a.json")).unwrap();
    assert_eq!((file.permissions().mode() & 0o777, file.len()), (0o600, 0));
    assert!(desk.path("latest").is_symlink());
}
