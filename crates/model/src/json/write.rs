//! Stored bytes to JSON. This is most of the work of a read, so it builds nothing on the way.

use crate::{Item, Kind, ValueRef};

pub fn write_item(item: &Item, out: &mut Vec<u8>) {
    out.reserve(item.encoded().len() * 3 / 2);
    write_payload(item.view(), out);
}

pub(super) fn write_value(value: ValueRef, out: &mut Vec<u8>) {
    match value.kind {
        // Constant lengths let the commonest cases compile to single stores.
        Kind::S => out.extend_from_slice(b"{\"S\":"),
        Kind::N => out.extend_from_slice(b"{\"N\":"),
        kind => {
            out.extend_from_slice(b"{\"");
            out.extend_from_slice(kind.name().as_bytes());
            out.extend_from_slice(b"\":");
        }
    }
    write_payload(value, out);
    out.push(b'}');
}

fn write_payload(value: ValueRef, out: &mut Vec<u8>) {
    match value.kind {
        Kind::S | Kind::N => write_string(value.payload, out),
        Kind::B => {
            out.push(b'"');
            base64_simd::STANDARD.encode_append(value.payload, out);
            out.push(b'"');
        }
        Kind::Bool if value.payload == [0] => out.extend_from_slice(b"false"),
        Kind::Bool | Kind::Null => out.extend_from_slice(b"true"),
        Kind::SS | Kind::NS | Kind::BS => write_all(*b"[]", value.members(), out, write_payload),
        Kind::L => write_all(*b"[]", value.elements(), out, write_value),
        Kind::M => write_all(*b"{}", value.fields(), out, |(name, field), out| {
            write_string(name, out);
            out.push(b':');
            write_value(field, out);
        }),
    }
}

#[inline]
fn write_all<T>(
    [open, close]: [u8; 2],
    parts: impl Iterator<Item = T>,
    out: &mut Vec<u8>,
    write: impl Fn(T, &mut Vec<u8>),
) {
    out.push(open);
    for (position, part) in parts.enumerate() {
        if position > 0 {
            out.push(b',');
        }
        write(part, out);
    }
    out.push(close);
}

/// Appends UTF-8 `text` as a JSON string.
#[inline]
pub fn write_string(text: &[u8], out: &mut Vec<u8>) {
    // A fold has no early exit, so the compiler can check many bytes at once.
    let needs_escapes =
        text.iter().fold(false, |found, &byte| found | (byte < 0x20) | (byte == b'"') | (byte == b'\\'));
    if needs_escapes {
        serde_json::to_writer(out, &String::from_utf8_lossy(text)).expect("writing to a Vec cannot fail");
    } else {
        out.reserve(text.len() + 2);
        out.push(b'"');
        out.extend_from_slice(text);
        out.push(b'"');
    }
}
