//! Keeps web pages away from a server that trusts whoever can reach it on loopback.
//!
//! A page can send requests to a local port, and by pointing its own name at 127.0.0.1 can read
//! the replies too. But its browser then names the page in `Origin` or in `Host`.

use std::net::IpAddr;

use hyper::header::{HOST, HeaderMap, ORIGIN};

pub(crate) fn is_local(headers: &HeaderMap) -> bool {
    let origin_is_local = |origin: &str| origin.split_once("://").is_some_and(|(_, host)| is_loopback(host));
    headers.get(HOST).is_none_or(|host| host.to_str().is_ok_and(is_loopback))
        && headers.get(ORIGIN).is_none_or(|origin| origin.to_str().is_ok_and(origin_is_local))
}

fn is_loopback(authority: &str) -> bool {
    let host = match authority.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => authority.split(':').next(),
    };
    host.is_some_and(|host| match host.parse::<IpAddr>() {
        Ok(address) => address.is_loopback(),
        Err(_) => host.rsplit('.').next().is_some_and(|domain| domain.eq_ignore_ascii_case("localhost")),
    })
}
