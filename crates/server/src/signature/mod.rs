//! AWS Signature Version 4: the arithmetic that a client and the server both do.

mod basic;
mod verify;

use std::time::{Duration, UNIX_EPOCH};

pub(crate) use basic::basic_key;
use ebbdb_engine::Timestamp;
use hyper::{
    header::{AUTHORIZATION, HeaderName, InvalidHeaderValue},
    http::request::Parts,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ring::{
    digest::{Digest, SHA256, digest},
    hmac::{self, HMAC_SHA256},
};
pub(crate) use verify::{Claim, LastSigningKey};

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
/// DynamoDB Streams signs with this name too.
const SERVICE: &str = "dynamodb";
const TERMINATOR: &str = "aws4_request";
const DATE: HeaderName = HeaderName::from_static("x-amz-date");
/// Without any of these, a signed request could be sent elsewhere, later, or as another operation.
const VITAL_HEADERS: &str = "host;x-amz-date;x-amz-target";

const ESCAPED_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

/// What a client signs with. It has no `Debug`, so that the secret cannot slip into a log.
#[derive(Clone)]
pub struct Credentials {
    pub access_key_id: String,
    pub secret_access_key: String,
}

/// Adds `X-Amz-Date` and `Authorization` to a request that has `Host` and `X-Amz-Target`.
pub fn sign(
    head: &mut Parts,
    body: &[u8],
    credentials: &Credentials,
    region: &str,
    now: Timestamp,
) -> Result<(), InvalidHeaderValue> {
    let date = format_date(now);
    head.headers.insert(DATE, date.parse()?);
    let scope = format!("{}/{region}/{SERVICE}/{TERMINATOR}", &date[..8]);
    let key = signing_key(&credentials.secret_access_key, &scope);
    let signature = hmac::sign(&key, &string_to_sign(head, body, VITAL_HEADERS, &date, &scope));
    let authorization = format!(
        "{ALGORITHM} Credential={}/{scope}, SignedHeaders={VITAL_HEADERS}, Signature={}",
        credentials.access_key_id,
        hex::encode(signature)
    );
    head.headers.insert(AUTHORIZATION, authorization.parse()?);
    Ok(())
}

fn signing_key(secret: &str, scope: &str) -> hmac::Key {
    let root = hmac::Key::new(HMAC_SHA256, format!("AWS4{secret}").as_bytes());
    let narrow = |key, part: &str| hmac::Key::new(HMAC_SHA256, hmac::sign(&key, part.as_bytes()).as_ref());
    scope.split('/').fold(root, narrow)
}

fn string_to_sign(head: &Parts, body: &[u8], signed_headers: &str, date: &str, scope: &str) -> Vec<u8> {
    let mut text = Vec::with_capacity(512);
    write_canonical_request(&mut text, head, body, signed_headers);
    let request = digest(&SHA256, &text);
    text.clear();
    for line in [ALGORITHM, date, scope] {
        write_line(&mut text, line);
    }
    write_hex(&mut text, request);
    text
}

fn write_canonical_request(out: &mut Vec<u8>, head: &Parts, body: &[u8], signed_headers: &str) {
    write_line(out, head.method.as_str());
    // The path is encoded already, and is meant to be encoded again.
    out.extend(utf8_percent_encode(head.uri.path(), ESCAPED_IN_PATH).flat_map(str::bytes));
    out.push(b'\n');
    write_line(out, &head.uri.query().map(canonical_query).unwrap_or_default());
    for name in signed_headers.split(';') {
        out.extend(name.as_bytes());
        out.push(b':');
        write_joined(out, b',', head.headers.get_all(name), |out, value| {
            let words = value.as_bytes().split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            write_joined(out, b' ', words, Vec::extend_from_slice);
        });
        out.push(b'\n');
    }
    out.push(b'\n');
    write_line(out, signed_headers);
    // Always of the body itself, whatever `X-Amz-Content-Sha256` may say.
    write_hex(out, digest(&SHA256, body));
}

fn canonical_query(query: &str) -> String {
    let mut pairs: Vec<_> =
        query.split_terminator('&').map(|pair| pair.split_once('=').unwrap_or((pair, ""))).collect();
    pairs.sort_unstable();
    pairs.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&")
}

fn write_joined<T>(
    out: &mut Vec<u8>,
    separator: u8,
    parts: impl IntoIterator<Item = T>,
    write: impl Fn(&mut Vec<u8>, T),
) {
    for (position, part) in parts.into_iter().enumerate() {
        if position > 0 {
            out.push(separator);
        }
        write(out, part);
    }
}

fn write_line(out: &mut Vec<u8>, line: &str) {
    out.extend(line.as_bytes());
    out.push(b'\n');
}

fn write_hex(out: &mut Vec<u8>, digest: Digest) {
    let mut digits = [0; 64];
    hex::encode_to_slice(digest, &mut digits).expect("SHA-256 gives 32 bytes");
    out.extend(digits);
}

/// As in `20160429T102300Z`.
fn format_date(time: Timestamp) -> String {
    let time = UNIX_EPOCH + Duration::from_millis(time.min(Timestamp::LAST_DATE).millis());
    humantime::format_rfc3339_seconds(time).to_string().replace(['-', ':'], "")
}

fn parse_date(date: &str) -> Option<Timestamp> {
    let mut spelt_out = *b"0000-00-00T00:00:00Z";
    let date: [u8; 16] = date.as_bytes().try_into().ok()?;
    let places = spelt_out.iter_mut().filter(|place| !b"-:".contains(place));
    places.zip(date).for_each(|(place, symbol)| *place = symbol);
    let time =
        humantime::parse_rfc3339(str::from_utf8(&spelt_out).ok().filter(|text| text.is_ascii())?).ok()?;
    Some(Timestamp::EPOCH + time.duration_since(UNIX_EPOCH).ok()?)
}
