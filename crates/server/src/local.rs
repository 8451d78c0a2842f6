//! Keeps web pages away from a server that has no keys, and so trusts whoever can reach it.
//!
//! A page can send requests to any address, and by pointing its own name at that address can read
//! the replies too. But its browser then names the page in `Host`, and on every POST in `Origin`.

use std::net::IpAddr;

use hyper::header::{HOST, HeaderMap, ORIGIN};

use crate::failure::Failure;

/// With `any_host`, only `Origin` is left to go by. That covers every operation, but not a GET.
pub(crate) fn refuse_web_pages(headers: &HeaderMap, any_host: bool) -> Result<(), Failure> {
    let origin_is_local = |origin: &str| origin.split_once("://").is_some_and(|(_, host)| is_loopback(host));
    if !any_host && headers.get(HOST).is_some_and(|host| !host.to_str().is_ok_and(is_loopback)) {
        return Err(Failure::NotLocal("Host"));
    }
    if headers.get(ORIGIN).is_some_and(|origin| !origin.to_str().is_ok_and(origin_is_local)) {
        return Err(Failure::NotLocal("Origin"));
    }
    Ok(())
}

/// Whether a `host` or `host:port` can only mean this machine.
pub fn is_loopback(authority: &str) -> bool {
    let host = match authority.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => authority.split(':').next(),
    };
    host.is_some_and(|host| match host.parse::<IpAddr>() {
        Ok(address) => address.is_loopback(),
        Err(_) => host.rsplit('.').next().is_some_and(|domain| domain.eq_ignore_ascii_case("localhost")),
    })
}
