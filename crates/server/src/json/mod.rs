//! Writes replies. Items go from their stored bytes straight into the buffer, which serde has no
//! way to allow; everything else is handed to serde.

mod replies;

use std::collections::BTreeMap;

use ebbdb_engine::Item;
use ebbdb_model::json::{write_item, write_string};
use serde::Serialize;

pub(crate) trait ToJson {
    fn write(&self, out: &mut Vec<u8>);

    /// A guess at the length, to save growing the buffer.
    fn size_hint(&self) -> usize {
        0
    }
}

pub(crate) fn to_json(reply: &impl ToJson) -> Vec<u8> {
    let mut out = Vec::with_capacity(128 + reply.size_hint());
    reply.write(&mut out);
    out
}

pub(crate) struct Serde<T>(pub T);

impl<T: Serialize> ToJson for Serde<T> {
    fn write(&self, out: &mut Vec<u8>) {
        serde_json::to_writer(out, &self.0).expect("replies are plain data");
    }
}

impl ToJson for Item {
    fn write(&self, out: &mut Vec<u8>) {
        write_item(self, out);
    }

    fn size_hint(&self) -> usize {
        self.encoded().len() * 3 / 2
    }
}

impl ToJson for str {
    fn write(&self, out: &mut Vec<u8>) {
        write_string(self.as_bytes(), out);
    }
}

impl ToJson for String {
    fn write(&self, out: &mut Vec<u8>) {
        self.as_str().write(out);
    }
}

impl<T: ToJson> ToJson for Vec<T> {
    fn write(&self, out: &mut Vec<u8>) {
        out.push(b'[');
        for (position, element) in self.iter().enumerate() {
            if position > 0 {
                out.push(b',');
            }
            element.write(out);
        }
        out.push(b']');
    }

    fn size_hint(&self) -> usize {
        self.iter().map(T::size_hint).sum()
    }
}

impl<T: ToJson> ToJson for BTreeMap<String, T> {
    fn write(&self, out: &mut Vec<u8>) {
        self.iter().fold(Object::new(out), |object, (name, value)| object.field(name, value)).end();
    }

    fn size_hint(&self) -> usize {
        self.values().map(T::size_hint).sum()
    }
}

#[must_use = "an object must be ended"]
pub(crate) struct Object<'a> {
    out: &'a mut Vec<u8>,
    is_empty: bool,
}

impl<'a> Object<'a> {
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        out.push(b'{');
        Self { out, is_empty: true }
    }

    #[inline]
    pub fn with(self, name: &str, write: impl FnOnce(&mut Vec<u8>)) -> Self {
        if !self.is_empty {
            self.out.push(b',');
        }
        name.write(self.out);
        self.out.push(b':');
        write(self.out);
        Self { is_empty: false, ..self }
    }

    #[inline]
    pub fn field(self, name: &str, value: &(impl ToJson + ?Sized)) -> Self {
        self.with(name, |out| value.write(out))
    }

    #[inline]
    pub fn optional(self, name: &str, value: &Option<impl ToJson>) -> Self {
        if let Some(value) = value { self.field(name, value) } else { self }
    }

    pub fn optional_serde(self, name: &str, value: &Option<impl Serialize>) -> Self {
        self.optional(name, &value.as_ref().map(Serde))
    }

    pub fn end(self) {
        self.out.push(b'}');
    }
}
