//! CSV and TSV as people and spreadsheets save them: the same result, or a message with the cause.

use serde_json::{Value, json};

use crate::support::{Desk, Run, gzip, typed};

const CLEAN: &str = include_str!("import_samples/sessions.csv");

/// The clean sample, as a spreadsheet saves it where the comma is the decimal mark.
fn continental() -> String {
    let semicolons = CLEAN.replace(',', ";").replace("\"Lee; Ann\"", "Lee, Ann");
    semicolons.replace("1234.5", "1234,5").replace("7.25", "7,25")
}

/// Loads a sheet with one column besides its key.
fn load_column(desk: &Desk, name: &str, cells: &[&str], flags: &str) -> Run {
    let rows = cells.iter().zip(1..).map(|(cell, sk)| format!("p,{sk},\"{}\"\n", cell.replace('"', "\"\"")));
    desk.load("a.csv", format!("pk,sk,{name}\n{}", rows.collect::<String>()), flags)
}

#[test]
fn a_clean_sheet_gives_typed_items() {
    let desk = Desk::new();
    desk.load("a.csv", CLEAN, "").ok();
    let first = json!({
        "pk": { "S": "ada" }, "sk": { "N": "1" }, "name": { "S": "Zoë Müller" }, "zip": { "S": "01234" },
        "score": { "N": "1234.5" }, "active": { "BOOL": true }, "expires": { "N": "1462197600" },
    });
    assert_eq!(desk.items()[0], first);
    assert_eq!(desk.values("name"), typed("S", ["Zoë Müller", "Says \"hi\"", "Lee, Ann"]));
}

#[test]
fn a_sheet_loads_the_same_however_it_was_saved() {
    let desk = Desk::new();
    desk.load("a.csv", CLEAN, "").ok();
    let clean = desk.items();
    let separated_by =
        |separator: &str| CLEAN.replace(',', separator).replace(&format!("Lee{separator}"), "Lee,");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", separated_by("\t")).encode_utf16().flat_map(bytes).collect()
    };
    let variants: Vec<(&str, Vec<u8>)> = vec![
        ("bom.csv", format!("\u{feff}{CLEAN}").into()),
        ("crlf.csv", CLEAN.replace('\n', "\r\n").into()),
        ("cr.csv", CLEAN.replace('\n', "\r").into()),
        ("unended.csv", CLEAN.trim_end().into()),
        ("empty-rows.csv", format!("\n{}", CLEAN.replace('\n', "\n\n,,,,,,\n  \n")).into()),
        ("trailing-separator.csv", CLEAN.replace('\n', ",\n").into()),
        ("title.csv", format!("Sessions, April,,\nExported by:,me\n\n{CLEAN}").into()),
        ("semicolons.csv", continental().into()),
        ("sep.csv", format!("sep=^\r\n{}", separated_by("^")).into()),
        ("pipes.txt", separated_by("|").into()),
        ("tabs.tsv", separated_by("\t").into()),
        ("utf-16-le.txt", utf16(u16::to_le_bytes)),
        ("utf-16-be.csv", utf16(u16::to_be_bytes)),
        ("padded.csv", continental().replace(';', "; ").into()),
        ("header.csv", CLEAN.replace("pk,sk,name", " PK ,S K, name ").replace("expires", "Expires").into()),
        ("flags.csv", CLEAN.replace("true", "TRUE").into()),
        ("thousands.csv", CLEAN.replace("1234.5", "\"1,234.50\"").replace("25000", "\"25,000\"").into()),
        ("points.csv", continental().replace("1234,5", "1.234,5").replace("25000", "25.000").into()),
        ("spaces.csv", continental().replace("1234,5", "1\u{a0}234,5").replace("-7", "−7").into()),
        ("UPPER.CSV.GZ", gzip(CLEAN)),
    ];
    for (name, content) in variants {
        desk.load(name, content, "").ok();
        assert_eq!(desk.items(), clean, "{name}");
    }

    let latin1: Vec<_> = CLEAN.chars().map(|c| c as u8).collect();
    desk.load("a.csv", &latin1, "").failed("a.csv, line 2: it is not UTF-8");
    desk.load("a.csv", &latin1, "--encoding windows-1252").ok();
    assert_eq!(desk.items(), clean);
}

#[test]
fn a_column_has_one_type_and_what_would_not_survive_as_a_number_makes_it_text() {
    let desk = Desk::new();
    for odd in ["01234", "+4915112345", "1234567890123456", "12e3", "1e-999", "N/A", "(030)", "true", "1.2.3"]
    {
        let run = load_column(&desk, "code", &["5", odd], "").ok();
        assert!(run.err.contains("code is text in every row"), "{run:?}");
        assert_eq!(desk.values("code"), typed("S", ["5", odd]));
    }
    load_column(&desk, "n", &["1.50", " -3 ", "2.5E-3", ""], "").ok();
    assert_eq!(desk.values("n"), json!([{ "N": "1.5" }, { "N": "-3" }, { "N": "0.0025" }, null]));
    load_column(&desk, "said", &["'tis", " spaced ", "{\"S\":\"a\",\"more\":1}"], "").ok();
    assert_eq!(desk.values("said"), typed("S", ["'tis", " spaced ", "{\"S\":\"a\",\"more\":1}"]));
}

#[test]
fn keys_take_the_tables_types_and_other_columns_can_be_given_one() {
    let desk = Desk::new();
    let sheet =
        "pk,sk,team,hash,version,Long Id\n007,12345678901234567890,42,AAE=,1.10,12345678901234567890\n";
    desk.load("a.csv", sheet, "--type version=S --type long_id=n").ok();
    let expected = json!({
        "pk": { "S": "007" }, "sk": { "N": "12345678901234567890" }, "team": { "S": "42" }, "hash": { "B": "AAE=" },
        "version": { "S": "1.10" }, "long_id": { "N": "12345678901234567890" },
    });
    assert_eq!(desk.items(), [expected]);
    desk.load("a.csv", sheet, "--type sk=S").failed("sk is a key of type N");
    desk.load("a.csv", sheet, "--type verison=S").failed("--type names \"verison\"");
}

#[test]
fn a_doubtful_number_is_refused_until_a_flag_settles_it() {
    let desk = Desk::new();
    for (sheet, cause, flags, value) in [
        ("pk;sk;n\np;1;1.234", "--decimal-mark", "--decimal-mark comma --type n=N", json!({ "N": "1234" })),
        ("pk;sk;n\np;1;1,234", "--decimal-mark", "--decimal-mark comma", json!({ "N": "1.234" })),
        ("pk,sk,n\np,1,\"1,5\"", "a number or text", "--type n=N", json!({ "N": "1.5" })),
        ("pk,sk,n\np,1,555 123 456", "a number or text", "--type n=S", json!({ "S": "555 123 456" })),
        ("pk,sk,n\np,1,(7)", "a number or text", "--type n=N", json!({ "N": "-7" })),
        ("pk,sk,n\np,1,7-", "a number or text", "--type n=S", json!({ "S": "7-" })),
        ("pk,sk,n\np,1,１２", "a number or text", "--type n=N", json!({ "N": "12" })),
        ("pk,sk,n\np,1,1.5E+11", "cut its digits off", "--type n=N", json!({ "N": "150000000000" })),
    ] {
        desk.load("a.csv", sheet, "").failed(cause);
        desk.load("a.csv", sheet, flags).ok();
        assert_eq!(desk.values("n"), json!([value]), "{sheet}");
    }
}

#[test]
fn an_amount_is_a_number_however_its_sign_and_digits_are_written() {
    let desk = Desk::new();
    desk.load("a.csv", "pk,sk,n\np,1,(7.25)\np,2,7.25-\np,3,－７．２５\np,4,3", "").ok();
    assert_eq!(desk.values("n"), typed("N", ["-7.25", "-7.25", "-7.25", "3"]));
}

#[test]
fn a_date_gives_the_deadline_that_it_names() {
    let desk = Desk::new();
    let spellings = [
        "1463148000",
        "1,463,148,000",
        "2016-05-13T14:00:00Z",
        "2016-05-13 16:00:00.000+0200",
        "2016-05-13 14:00 UTC",
        "2016-05-13T16:00",
        "2016/5/13 16:00",
        "13.05.2016 16:00:00",
        "5/13/2016 4:00\u{202f}PM",
        "13-May-2016 10:00 America/New_York",
        "May 13th, 2016 at 4:00pm",
        "Fri, 13 May 2016 19:30:00 GMT+05:30",
    ];
    load_column(&desk, "expires", &spellings, "--time-zone Europe/Berlin").ok();
    assert_eq!(desk.values("expires"), typed("N", spellings.map(|_| "1463148000")));
    load_column(&desk, "expires", &["06/05/2016"], "--time-zone UTC --date-order dmy").ok();
    assert_eq!(desk.values("expires"), typed("N", ["1462492800"]));
    load_column(
        &desk,
        "ebb:expires_at_ms",
        &["06/05/2016 0:00:00.250"],
        "--time-zone -01:00 --date-order mdy",
    )
    .ok();
    assert_eq!(desk.values("ebb:expires_at_ms"), typed("N", ["1465088400250"]));
}

#[test]
fn a_deadline_is_never_guessed() {
    let desk = Desk::new();
    for (cell, cause) in [
        ("2016-05-13 14:00", "names no time zone"),
        ("2016-05-13", "names no time zone"),
        ("06/05/2016 14:00Z", "--date-order"),
        ("13/05/16 14:00Z", "four digits"),
        ("2016-05-13 14:00 CST", "unknown or ambiguous"),
        ("2016-10-30 02:30 Europe/Berlin", "clocks changed then"),
        ("2016-02-30 14:00Z", "no such day"),
        ("42503.58", "a spreadsheet's day number"),
        ("20160513", "too small for epoch seconds"),
        ("1.46315E+09", "cut its digits off"),
        ("next week", "expected epoch time"),
    ] {
        load_column(&desk, "expires", &[cell], "")
            .failed(cause)
            .failed(&format!("line 2: expires is {cell:?}"));
        assert_eq!(desk.values("sk"), json!([]));
    }
}

#[test]
fn never_pins_the_item_in_any_column_of_expiry() {
    let desk = Desk::new();
    for column in ["expires", "ebb:ttl_ms", "EBB:Expires_At_Ms"] {
        load_column(&desk, column, &["Never", ""], "").ok();
        assert_eq!(desk.values("ebb:ttl_ms"), json!([{ "S": "never" }, Value::Null]), "{column}");
    }
}

#[test]
fn a_bad_row_is_named_by_the_line_that_an_editor_shows() {
    let desk = Desk::new();
    for (bad, cause) in [
        ("p,2", "it has too few cells"),
        ("p,2,Lee, Ann", "cell 4 holds \" Ann\" but has no name"),
        ("p,two,x", "sk is \"two\": expected a number"),
        ("1.23457E+15,2,x", "pk is \"1.23457E+15\": a spreadsheet seems to have cut its digits off"),
        ("p ,2,x", "pk is \"p \": a key with spaces around it"),
        ("pk,sk,note", "it repeats the header"),
        ("Total,1,", "it looks like a row of totals"),
    ] {
        for end in ["\n", "\r\n", "\r"] {
            let sheet = format!("Title\npk,sk,note\np,1,\"two\nlines\"\n\n{bad}\n").replace('\n', end);
            desk.load("a.csv", sheet, "").failed(&format!("a.csv, line 6: {cause}"));
            assert_eq!(desk.values("note"), typed("S", [format!("two{end}lines")]));
        }
    }
}

#[test]
fn a_sheet_that_makes_no_sense_is_refused_before_any_of_it_is_written() {
    let desk = Desk::new();
    for (sheet, cause) in [
        ("", "it is empty"),
        ("p,1\np,2\n", "no header row that names the table's key (pk and sk)"),
        ("pk,sk,a,a\np,1,2,3\n", "two columns for \"a\""),
        ("pk,sk,a\np,1,x\np,2,\"open\np,3,y\n", "the row on line 3 never ends"),
    ] {
        desk.load("a.csv", sheet, "").failed(cause);
        assert_eq!(desk.values("sk"), json!([]));
    }
}
