//! A key's id and secret as HTTP Basic credentials, for scrapers of metrics, which cannot sign.

use std::sync::Arc;

use ebbdb_engine::{AccessKey, Database};
use hyper::header::{AUTHORIZATION, HeaderMap};
use subtle::ConstantTimeEq;

pub(crate) fn basic_key(headers: &HeaderMap, database: &Database) -> Option<Arc<AccessKey>> {
    let (scheme, encoded) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let decoded = String::from_utf8(base64_simd::STANDARD.decode_to_vec(encoded).ok()?).ok()?;
    let (id, secret) = decoded.split_once(':').filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let is_right = |known: &String| bool::from(known.as_bytes().ct_eq(secret.as_bytes()));
    database.access_key(id).filter(|key| key.secret.as_ref().is_some_and(is_right))
}
