//! The flags of `ebbdb serve` that say who can reach it and how much they may take.

use std::{
    io,
    net::{SocketAddr, ToSocketAddrs},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::{builder::BoolishValueParser, value_parser};
use ebbdb_server::{Limits, SURPLUS_CONNECTIONS, Settings, Tls};
use tokio::net::{TcpListener, TcpSocket};

/// The store keeps up to 900 files open, and opens more to compact them.
const FILES_FOR_THE_STORE: u64 = 1200;

#[derive(clap::Args)]
pub struct Network {
    /// The address to listen on; port 0 picks a free one. Any but loopback needs an access key
    #[arg(long, env = "EBBDB_LISTEN", value_name = "HOST:PORT", default_value = "127.0.0.1:8000")]
    listen: String,

    /// Serve beyond loopback without keys, so that anyone who can connect can read and destroy everything
    #[arg(long, env = "EBBDB_ALLOW_UNAUTHENTICATED_NETWORK", value_parser = BoolishValueParser::new())]
    allow_unauthenticated_network: bool,

    /// Speak HTTPS with this PEM certificate, followed by any intermediate ones
    #[arg(long, env = "EBBDB_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The PEM private key of the certificate
    #[arg(long, env = "EBBDB_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// The most connections to serve at once; more are throttled
    #[arg(
        long, env = "EBBDB_MAX_CONNECTIONS", value_name = "COUNT",
        default_value_t = Limits::default().connections as u64,
        value_parser = value_parser!(u64).range(1..=10_000_000)
    )]
    max_connections: u64,

    /// How long a client has for each of: sending headers, sending a body, and reading a reply
    #[arg(
        long, env = "EBBDB_REQUEST_TIMEOUT", value_name = "DURATION",
        default_value_t = Limits::default().request_timeout.into(), value_parser = parse_timeout
    )]
    request_timeout: humantime::Duration,

    /// How long a connection is kept open between requests
    #[arg(
        long, env = "EBBDB_IDLE_TIMEOUT", value_name = "DURATION",
        default_value_t = Limits::default().idle_timeout.into(), value_parser = parse_timeout
    )]
    idle_timeout: humantime::Duration,
}

fn parse_timeout(text: &str) -> Result<humantime::Duration> {
    let timeout = humantime::parse_duration(text)?;
    ensure!(timeout >= Duration::from_millis(100), "the least is 100ms");
    Ok(timeout.into())
}

impl Network {
    pub fn address(&self) -> Result<SocketAddr> {
        let addresses =
            self.listen.to_socket_addrs().with_context(|| format!("cannot listen on {}", self.listen))?;
        addresses.min_by_key(SocketAddr::is_ipv6).with_context(|| format!("{} has no address", self.listen))
    }

    /// Also raises the process's limit on open files, so call it before opening the store.
    pub fn settings(&self, bytes_in_flight: u64) -> Result<Settings> {
        let tls_files = self.tls_cert.as_deref().zip(self.tls_key.as_deref());
        let tls = tls_files.map(|(certificate, key)| Tls::from_pem_files(certificate, key)).transpose()?;
        let limits = Limits {
            connections: self.connections()?.try_into()?,
            bytes_in_flight: bytes_in_flight.try_into().unwrap_or(usize::MAX / 2),
            request_timeout: *self.request_timeout,
            idle_timeout: *self.idle_timeout,
        };
        Ok(Settings { limits, tls, allow_unauthenticated_network: self.allow_unauthenticated_network })
    }

    /// As many as were asked for, unless they could leave the store unable to open a file.
    fn connections(&self) -> Result<u64> {
        let files =
            rlimit::increase_nofile_limit(u64::MAX).context("cannot raise the limit on open files")?;
        let kept = FILES_FOR_THE_STORE.min(files / 2) + SURPLUS_CONNECTIONS as u64;
        let possible = files.saturating_sub(kept).max(1);
        if possible < self.max_connections {
            tracing::warn!("the limit of {files} open files leaves room for only {possible} connections");
        }
        Ok(possible.min(self.max_connections))
    }

    /// Refuses or warns of what it would risk to serve `address`, which is not loopback.
    pub fn check_exposure(&self, address: SocketAddr, has_keys: bool) -> Result<()> {
        ensure!(
            has_keys || self.allow_unauthenticated_network,
            "cannot listen on {address}: without an access key ebbdb serves only loopback addresses. Make one \
             with `ebbdb key create --role admin --data DIR`, or pass --allow-unauthenticated-network"
        );
        if !has_keys {
            tracing::warn!(
                "there are no keys: anyone who can reach {address} can read and destroy everything"
            );
        } else if self.tls_cert.is_none() {
            tracing::warn!(
                "serving {address} without TLS: whoever sees the traffic can read items and new secrets, and \
                 repeat a signed request for 15 minutes. See --tls-cert"
            );
        }
        Ok(())
    }
}

pub fn listen(address: SocketAddr) -> Result<TcpListener> {
    let listen = || -> io::Result<_> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Unix this lets a restart take the port at once. On Windows it would let two servers share it.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(4096)
    };
    listen().with_context(|| format!("cannot listen on {address}"))
}
