//! One JSON object on each line, with DynamoDB's types or without.

use std::io::{BufRead, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ebbdb_model::{Item, Kind, Value, json};
use serde::Deserialize;

use super::{
    MAX_ROW_BYTES, Rows,
    input::{Text, utf8},
};
use crate::transfer::{Format, Table, plain};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Exported {
    #[serde(rename = "Item")]
    item: Item,
}

pub fn read(mut text: Text, format: Option<Format>, table: &Table, mut rows: impl Rows) -> Result<()> {
    let (mut bytes, mut is_first) = (Vec::new(), true);
    for line in 1.. {
        bytes.clear();
        let read = text.by_ref().take(MAX_ROW_BYTES as u64).read_until(b'\n', &mut bytes);
        if read.with_context(|| format!("it is cut short or damaged at line {line}"))? == 0 {
            break;
        }
        // Files that were joined with `cat` can have a byte-order mark on any line.
        let row = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        if row.is_empty() {
            continue;
        }
        if std::mem::take(&mut is_first) && (row.starts_with(b"[") || row == b"{") {
            bail!(
                "it is a JSON document, not one object on each line: pipe it through jq -c '.[]' or the like"
            );
        }
        ensure!(bytes.len() < MAX_ROW_BYTES, "line {line} is far longer than any item");
        rows(line, utf8(row).and_then(|row| parse(row, format, table)))?;
    }
    Ok(())
}

/// No plain row can be mistaken for a typed one, since a key is never a map.
fn parse(row: &str, format: Option<Format>, table: &Table) -> Result<Item> {
    let may_be_typed = format != Some(Format::Json);
    if may_be_typed
        && row.starts_with("{\"Item\"")
        && let Ok(Exported { item }) = serde_json::from_str(row)
    {
        return Ok(item);
    }
    let fields: plain::Fields = serde_json::from_str(row).map_err(|error| {
        if row.contains("}\r{") {
            return anyhow!("it is several rows with only CR between them: save the file with LF or CRLF");
        }
        anyhow!("it is not a JSON object: {}", error.to_string().replace(" line 1 column ", " column "))
    })?;
    let map_named = |name: &str| fields.get(name).map(|json| json.get()).filter(|json| json.starts_with('{'));
    let has_typed_key = table.key.attributes().all(|key| map_named(&key.name).is_some());
    match map_named("Item").filter(|_| fields.len() == 1).or(has_typed_key.then_some(row)) {
        Some(typed) if may_be_typed => Ok(json::decode(typed.as_bytes())?),
        _ if format == Some(Format::Dynamodb) => bail!("it is not of the form {{\"Item\": ...}}"),
        _ => with_binary_keys(plain::read_item(&fields)?, table),
    }
}

/// Plain JSON has no binary, but the table says which attributes must be.
fn with_binary_keys(mut item: Item, table: &Table) -> Result<Item> {
    for key in table.declared.iter().filter(|key| key.kind == Kind::B) {
        let Some(text) = item.get(&key.name).and_then(|value| value.as_str()) else { continue };
        let value = binary(text).with_context(|| format!("{:?}", key.name))?;
        item = item.merged(&Item::from([(key.name.as_str(), value)]));
    }
    Ok(item)
}

pub fn binary(base64: &str) -> Result<Value> {
    let bytes =
        base64_simd::STANDARD.decode_to_vec(base64).ok().context("binary must be written in base64")?;
    Ok(Value::binary(&bytes))
}
