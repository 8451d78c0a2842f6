//! Errors quote the request, which may be megabytes long.

use std::fmt::{self, Display, Write};

/// Enough for any expression, key or ARN.
const MAX_QUOTE_BYTES: usize = 8 << 10;
/// Enough for a hundred ordinary complaints.
const MAX_REASON_BYTES: usize = 64 << 10;

/// A part of the request, cut short if need be so that the words after it are still seen.
pub fn quote(part: impl Display) -> String {
    abridged(part, MAX_QUOTE_BYTES)
}

/// A whole error message, cut short if need be.
pub fn reason(message: impl Display) -> String {
    abridged(message, MAX_REASON_BYTES)
}

fn abridged(text: impl Display, max_bytes: usize) -> String {
    let mut head = Head { text: String::new(), max_bytes };
    if write!(head, "{text}").is_err() {
        head.text.push_str("...");
    }
    head.text
}

/// Fails when it is full, which stops the formatting of the rest.
struct Head {
    text: String,
    max_bytes: usize,
}

impl Write for Head {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        let fits = more.floor_char_boundary(self.max_bytes - self.text.len());
        self.text.push_str(&more[..fits]);
        if fits == more.len() { Ok(()) } else { Err(fmt::Error) }
    }
}
