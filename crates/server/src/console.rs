//! The web console's files, which are in the binary.

use bytes::Bytes;
use hyper::{Response, header};

/// Trusted types leave the pages no way to turn an item's text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($content_type:literal: $($name:literal)+;)+) => {
        &[$($(($name, $content_type, include_str!(concat!("../console/", $name))),)+)+]
    };
}

/// The name, content type and text of each.
const FILES: &[(&str, &str, &str)] = files! {
    "text/html; charset=utf-8": "index.html";
    "text/css; charset=utf-8": "base.css" "parts.css";
    "image/svg+xml": "icon.svg";
    "text/javascript; charset=utf-8":
        "api.js" "chart.js" "dom.js" "editor.js" "feed.js" "format.js" "item.js" "items.js" "live.js"
        "main.js" "overview.js" "policy.js" "server.js" "sign-in.js" "sigv4.js" "table.js" "tables.js"
        "test-clock.js" "values.js" "vitals.js";
};

pub(crate) fn page(path: &str) -> Option<Response<Bytes>> {
    let wanted = match path {
        "/console" | "/console/" => "index.html",
        _ => path.strip_prefix("/console/")?,
    };
    let (_, content_type, text) = FILES.iter().find(|(name, ..)| *name == wanted)?;
    Response::builder()
        .header(header::CONTENT_TYPE, *content_type)
        .header(header::CONTENT_SECURITY_POLICY, POLICY)
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        .header(header::REFERRER_POLICY, "no-referrer")
        // Or an upgrade could leave a browser with modules of two versions.
        .header(header::CACHE_CONTROL, "no-cache")
        .body(Bytes::from_static(text.as_bytes()))
        .ok()
}
