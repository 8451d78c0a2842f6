//! DynamoDB's HTTP protocol in front of a [`Database`].

mod body;
mod connection;
mod console;
mod failure;
mod http;
mod json;
mod limits;
mod local;
mod lockstep;
mod metrics;
mod operations;
pub mod signature;
mod tls;
mod workers;

use std::{io, pin::pin, sync::Arc, time::Duration};

use ebbdb_engine::Database;
use hyper_util::server::graceful::GracefulShutdown;
use tokio::{net::TcpListener, sync::Semaphore, time};

use crate::{
    connection::Connection,
    http::{Peer, Service},
    workers::Workers,
};
pub use crate::{
    limits::{Limits, SURPLUS_CONNECTIONS},
    local::is_loopback,
    tls::{Tls, TlsError, crypto_provider},
};

/// How long requests under way get to finish when the server stops.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Default)]
pub struct Settings {
    pub limits: Limits,
    pub tls: Option<Tls>,
    /// While there are no keys, answer to any name and not only to those of loopback.
    pub allow_unauthenticated_network: bool,
}

/// Answers requests, on threads of its own, until `stop` completes.
pub async fn serve(
    listener: TcpListener,
    database: Database,
    settings: Settings,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    let seats = Arc::new(Semaphore::new(settings.limits.connections));
    let sockets = Arc::new(Semaphore::new(settings.limits.connections + SURPLUS_CONNECTIONS));
    let (service, workers) = (Arc::new(Service::new(database, settings)), Workers::start()?);
    let shutdown = GracefulShutdown::new();
    let mut stop = pin!(stop);
    loop {
        // With no socket to spare, clients wait in the kernel's queue.
        let next = async { (sockets.clone().acquire_owned().await, listener.accept().await) };
        let (socket_permit, accepted) = tokio::select! {
            next = next => next,
            () = &mut stop => break,
        };
        match accepted.and_then(|(socket, _)| socket.into_std()) {
            Ok(socket) => {
                let seat = seats.clone().try_acquire_owned();
                if seat.is_err() {
                    service.connection_shortages.note();
                }
                let peer = Peer { is_surplus: seat.is_err(), ..Peer::default() };
                let (connection, watcher) =
                    (Connection { service: service.clone(), peer }, shutdown.watcher());
                workers.spawn(async move {
                    let _held = (socket_permit, seat);
                    if let Err(cause) = connection.run(socket, watcher).await {
                        tracing::debug!("a connection failed: {cause}");
                    }
                });
            }
            Err(cause) => {
                // Most likely out of file descriptors, which only waiting can cure.
                tracing::warn!("cannot accept a connection: {cause}");
                time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    if time::timeout(GRACE, shutdown.shutdown()).await.is_err() {
        tracing::warn!("stopping with requests unfinished");
    }
    Ok(())
}
