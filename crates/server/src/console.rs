//! The web console's files.

use bytes::Bytes;
use hyper::Response;

/// The file at `path`, which begins with `/console`.
pub(crate) fn page(_path: &str) -> Option<Response<Bytes>> {
    None
}
