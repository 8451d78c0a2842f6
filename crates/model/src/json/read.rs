//! JSON to stored bytes. Each visitor appends to one buffer and checks what DynamoDB checks.

use std::{fmt, iter::from_fn};

use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};

use super::refusal;
use crate::{
    Invalid, Item, Kind, Name, Value, ValueRef, echo,
    item::{self, MAX_DEPTH},
    number, refuse, varint,
};

/// No value within DynamoDB's size limit comes near this, though `1E125` takes 126 bytes here.
const MAX_ENCODED_BYTES: usize = 32 << 20;
/// Of a set or a map. Sorting takes memory for each, and 2 MB cannot hold so many that differ.
const MAX_MEMBERS: usize = 750_000;

fn too_large<E: de::Error>() -> E {
    refusal("Item size has exceeded the maximum allowed size")
}

fn count_member<E: de::Error>(count: &mut usize) -> Result<(), E> {
    *count += 1;
    if *count > MAX_MEMBERS { Err(too_large()) } else { Ok(()) }
}

impl<'de> Deserialize<'de> for Item {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let mut out = Vec::with_capacity(512);
        Payload { out: &mut out, kind: Kind::M, depth: 0 }.deserialize(json)?;
        Ok(Self::from_encoded(out.into()))
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let mut out = Vec::with_capacity(64);
        Typed { out: &mut out, depth: 0 }.deserialize(json)?;
        Ok(ValueRef::take(&mut &out[..]).expect("one whole value was just written").to_value())
    }
}

/// Reads `{"<kind>": <payload>}` into a whole value.
struct Typed<'a> {
    out: &'a mut Vec<u8>,
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for Typed<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        if self.depth > MAX_DEPTH {
            return Err(refusal(item::too_deep()));
        }
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Typed<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an attribute value such as {\"S\": \"text\"}")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        Err(wrong_number_of_types("is empty"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let mut types = 0;
        while let Some(name) = members.next_key::<Name>()? {
            let Some(kind) = Kind::from_name(name.as_bytes()) else {
                members.next_value::<IgnoredAny>()?;
                continue;
            };
            let payload = Payload { out: self.out, kind, depth: self.depth };
            types += usize::from(members.next_value_seed(UnlessNull(payload))?);
        }
        match types {
            0 => Err(wrong_number_of_types("is empty")),
            1 => Ok(()),
            _ => Err(wrong_number_of_types("has more than one datatypes set")),
        }
    }
}

fn wrong_number_of_types<E: de::Error>(fault: &str) -> E {
    refusal(format_args!(
        "Supplied AttributeValue {fault}, must contain exactly one of the supported datatypes"
    ))
}

/// Some clients send every type and set all but one to `null`. Says whether a value was written.
struct UnlessNull<'a>(Payload<'a>);

impl<'de> DeserializeSeed<'de> for UnlessNull<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<bool, D::Error> {
        json.deserialize_option(self)
    }
}

impl<'de> Visitor<'de> for UnlessNull<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.expecting(f)
    }

    fn visit_none<E>(self) -> Result<bool, E> {
        Ok(false)
    }

    fn visit_some<D: Deserializer<'de>>(self, json: D) -> Result<bool, D::Error> {
        self.0.out.push(self.0.kind as u8);
        WithLength(self.0).deserialize(json).map(|()| true)
    }
}

/// Reads a payload and puts its length before it.
struct WithLength<'a>(Payload<'a>);

impl<'de> DeserializeSeed<'de> for WithLength<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        let Payload { out, kind, depth } = self.0;
        if out.len() > MAX_ENCODED_BYTES {
            return Err(too_large());
        }
        varint::put_with(out, |out| Payload { out, kind, depth }.deserialize(json))
    }
}

/// Reads the payload of a value whose kind is known.
struct Payload<'a> {
    out: &'a mut Vec<u8>,
    kind: Kind,
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for Payload<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        match self.kind {
            Kind::S | Kind::N | Kind::B => json.deserialize_str(self),
            Kind::Bool | Kind::Null => json.deserialize_bool(self),
            Kind::SS | Kind::NS | Kind::BS | Kind::L => json.deserialize_seq(self),
            Kind::M => json.deserialize_map(self),
        }
    }
}

impl<'de> Visitor<'de> for Payload<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the contents of a value of type {}", self.kind)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        match self.kind {
            Kind::N => number::canonicalize(text, self.out).map_err(refusal),
            Kind::B => base64_simd::STANDARD
                .decode_append(text, self.out)
                .map_err(|_| E::custom("a binary value is not valid base64")),
            _ => {
                self.out.extend_from_slice(text.as_bytes());
                Ok(())
            }
        }
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<(), E> {
        if self.kind == Kind::Bool {
            self.out.push(u8::from(flag));
        } else if !flag {
            return Err(refusal(Invalid::parameter(
                "Null attribute value types must have the value of true",
            )));
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<(), A::Error> {
        let Self { out, kind, depth } = self;
        let Some(member) = kind.member() else {
            while parts.next_element_seed(Typed { out, depth: depth + 1 })?.is_some() {}
            return Ok(());
        };
        let (mut as_sent, mut count) = (Vec::new(), 0);
        while parts
            .next_element_seed(WithLength(Payload { out: &mut as_sent, kind: member, depth }))?
            .is_some()
        {
            count_member(&mut count)?;
        }
        put_set(ValueRef { kind, payload: &as_sent }, out).map_err(refusal)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let Self { out, depth, .. } = self;
        let (start, mut count) = (out.len(), 0);
        while let Some(name) = fields.next_key::<Name>()? {
            count_member(&mut count)?;
            item::check_name(name.as_bytes()).map_err(refusal)?;
            varint::put_bytes(out, name.as_bytes());
            fields.next_value_seed(Typed { out, depth: depth + 1 })?;
        }
        let names = ValueRef { kind: Kind::M, payload: &out[start..] }.fields().map(|(name, _)| name);
        if !names.is_sorted_by(|a, b| a < b) {
            let as_sent = out.split_off(start);
            item::put_sorted(ValueRef { kind: Kind::M, payload: &as_sent }.fields(), out);
        }
        Ok(())
    }
}

fn put_set(as_sent: ValueRef, out: &mut Vec<u8>) -> Result<(), Invalid> {
    let Some(set) = Value::set(as_sent.members()) else {
        match as_sent.kind {
            Kind::SS => refuse!(parameter: "An string set  may not be empty"),
            Kind::NS => refuse!(parameter: "An number set  may not be empty"),
            _ => refuse!(parameter: "Binary sets should not be empty"),
        }
    };
    if set.view().payload.len() < as_sent.payload.len() {
        let mut rest = as_sent.payload;
        let members = from_fn(|| varint::take_bytes(&mut rest));
        match as_sent.kind {
            Kind::SS => {
                let members: Vec<_> = members.map(String::from_utf8_lossy).collect();
                refuse!(parameter: "Input collection [{}] contains duplicates.", echo::quote(members.join(", ")))
            }
            Kind::BS => {
                let members: Vec<_> =
                    members.map(|bytes| base64_simd::STANDARD.encode_to_string(bytes)).collect();
                refuse!(parameter: "Input collection [{}]of type BS contains duplicates.", echo::quote(members.join(", ")))
            }
            _ => refuse!(parameter: "Input collection contains duplicates."),
        }
    }
    out.extend_from_slice(set.view().payload);
    Ok(())
}
