//! The checksummed pieces of a backup.
//!
//! ```text
//! frame   = kind:u8 length:u32 payload checksum:u64
//! payload = JSON (H, T) | (length:varint record)* (R) | nothing (E)
//! ```
//!
//! Each checksum is the seed of the next, so frames cannot go missing or change places unnoticed.

use std::io::{self, Read};

use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Definition, Head};
use crate::{Error, Result};

const HEADER_BYTES: usize = 5;
const CHECKSUM_BYTES: usize = 8;

pub(crate) enum Frame {
    Head(Head),
    Table(Box<Definition>),
    Records(Vec<u8>),
    End,
}

/// The checksum of the last frame that was written or read.
#[derive(Default)]
pub(super) struct Chain(u64);

pub(super) fn damaged(why: impl std::fmt::Display) -> Error {
    Error::BadBackup(format!("the backup is damaged: {why}"))
}

impl Chain {
    pub fn write(&mut self, frame: &Frame) -> Vec<u8> {
        let plain = "definitions are plain data";
        let (kind, payload) = match frame {
            Frame::Head(head) => (b'H', &serde_json::to_vec(head).expect(plain)),
            Frame::Table(definition) => (b'T', &serde_json::to_vec(definition).expect(plain)),
            Frame::Records(records) => (b'R', records),
            Frame::End => (b'E', &Vec::new()),
        };
        let mut bytes = Vec::with_capacity(HEADER_BYTES + payload.len() + CHECKSUM_BYTES);
        bytes.push(kind);
        bytes.extend((payload.len() as u32).to_be_bytes());
        bytes.extend_from_slice(payload);
        self.0 = xxh3_64_with_seed(&bytes, self.0);
        bytes.extend(self.0.to_be_bytes());
        bytes
    }

    pub fn read(&mut self, input: &mut impl Read) -> Result<Frame> {
        let mut bytes = Vec::new();
        read_more(input, HEADER_BYTES, &mut bytes)?;
        let length = u32::from_be_bytes(*bytes.last_chunk().expect("a header was read")) as usize;
        if length > MAX_PAYLOAD_BYTES {
            return Err(damaged("a part of it has an impossible length"));
        }
        read_more(input, length + CHECKSUM_BYTES, &mut bytes)?;
        let checksum = bytes.split_off(HEADER_BYTES + length);
        self.0 = xxh3_64_with_seed(&bytes, self.0);
        if checksum != self.0.to_be_bytes() {
            return Err(damaged("a checksum does not match"));
        }
        let payload = bytes.split_off(HEADER_BYTES);
        match bytes[0] {
            b'H' => parse(&payload).map(Frame::Head),
            b'T' => parse(&payload).map(Frame::Table),
            b'R' => Ok(Frame::Records(payload)),
            b'E' => Ok(Frame::End),
            _ => Err(damaged("a part of it is of an unknown kind")),
        }
    }
}

/// Above the largest record, whose numbers can take many times the size that DynamoDB counts.
const MAX_PAYLOAD_BYTES: usize = 64 << 20;

pub(super) fn unreadable(cause: &io::Error) -> Error {
    Error::BadBackup(format!("cannot read the backup: {cause}"))
}

fn read_more(input: &mut impl Read, length: usize, bytes: &mut Vec<u8>) -> Result<()> {
    bytes.reserve_exact(length);
    match input.take(length as u64).read_to_end(bytes) {
        Ok(read) if read == length => Ok(()),
        Ok(_) => Err(damaged("it is cut short")),
        Err(cause) => Err(unreadable(&cause)),
    }
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    // The cause could quote a secret.
    serde_json::from_slice(json).map_err(|_| damaged("a definition cannot be read"))
}
