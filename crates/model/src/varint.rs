//! LEB128 integers and the length-prefixed byte strings built on them.
//!
//! Readers take from the front of a slice and return `None` when it ends too soon.

#[inline]
pub fn put(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
pub fn take(input: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

#[inline]
pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

#[inline]
pub fn take_bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(take(input)?).ok()?;
    input.split_off(..length)
}

/// Like [`put_bytes`], for bytes whose length is known only once `write` has appended them.
#[inline]
pub(crate) fn put_with<T>(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    let prefix = out.len();
    out.push(0);
    let result = write(out);
    let end = out.len();
    let length = end - prefix - 1;
    if length < 0x80 {
        out[prefix] = length as u8;
    } else {
        put(out, length as u64);
        let width = out.len() - end;
        out[prefix + 1..].rotate_right(width);
        out.remove(prefix);
    }
    result
}
