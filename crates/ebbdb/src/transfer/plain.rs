//! Items to and from JSON without types. Numbers keep every digit, as they never become floats.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use ebbdb_model::{Item, Kind, Name, Value, ValueRef, json::write_string};
use serde_json::value::RawValue;

/// This only bounds the recursion: the model enforces DynamoDB's own, lower limit.
const MAX_DEPTH: usize = 64;

pub type Fields<'a> = BTreeMap<Name, &'a RawValue>;

pub fn read_item(fields: &Fields) -> Result<Item> {
    let item = read_map(fields, 0)?;
    item.check_shape()?;
    Ok(item)
}

fn read_map(fields: &Fields, depth: usize) -> Result<Item> {
    let read = |name: &Name, json| match read_value(json, depth) {
        Err(cause) if depth == 0 => Err(cause.context(format!("{name:?}"))),
        outcome => outcome,
    };
    fields.iter().map(|(name, json)| Ok((name, read(name, json)?))).collect()
}

fn read_value(json: &RawValue, depth: usize) -> Result<Value> {
    ensure!(depth < MAX_DEPTH, "it is nested too deeply");
    let json = json.get();
    Ok(match json.as_bytes()[0] {
        b'"' => serde_json::from_str::<Name>(json)?.as_str().into(),
        b't' => true.into(),
        b'f' => false.into(),
        b'n' => Value::null(),
        b'{' => read_map(&serde_json::from_str(json)?, depth + 1)?.into(),
        b'[' => {
            let elements = serde_json::from_str::<Vec<&RawValue>>(json)?.into_iter();
            let elements: Vec<_> = elements.map(|json| read_value(json, depth + 1)).collect::<Result<_>>()?;
            Value::list(elements.iter().map(Value::view))
        }
        _ => Value::number(json)?,
    })
}

pub fn write_value(value: ValueRef, out: &mut Vec<u8>) {
    if let Some(text) = value.as_str() {
        write_string(text.as_bytes(), out);
    } else if let Some(number) = value.as_number() {
        out.extend_from_slice(number.to_string().as_bytes());
    } else if let Some(bytes) = value.as_binary() {
        write_string(base64_simd::STANDARD.encode_to_string(bytes).as_bytes(), out);
    } else if let Some(flag) = value.as_bool() {
        out.extend_from_slice(if flag { b"true" } else { b"false" });
    } else if value.kind() == Kind::Null {
        out.extend_from_slice(b"null");
    } else if value.kind() == Kind::M {
        out.push(b'{');
        for (name, field) in value.fields() {
            write_string(name, out);
            out.push(b':');
            write_value(field, out);
            out.push(b',');
        }
        close(b'}', out);
    } else {
        out.push(b'[');
        for part in value.elements().chain(value.members()) {
            write_value(part, out);
            out.push(b',');
        }
        close(b']', out);
    }
}

fn close(bracket: u8, out: &mut Vec<u8>) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}
