//! DynamoDB's HTTP protocol in front of a [`Database`].

mod failure;
mod http;
mod json;
mod local;
mod lockstep;
mod operations;
mod workers;

use std::{io, net::TcpStream, pin::pin, sync::Arc, time::Duration};

use ebbdb_engine::Database;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::{
    rt::TokioIo,
    server::graceful::{GracefulShutdown, Watcher},
};
use tokio::{net::TcpListener, time};

use crate::{http::Service, lockstep::Lockstep, workers::Workers};

/// How long requests under way get to finish when the server stops.
const GRACE: Duration = Duration::from_secs(3);

/// Answers requests, on threads of its own, until `stop` completes.
pub async fn serve(
    listener: TcpListener,
    database: Database,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    let (service, workers) = (Arc::new(Service::new(database)), Workers::start()?);
    let connections = GracefulShutdown::new();
    let mut stop = pin!(stop);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => break,
        };
        match accepted.and_then(|(socket, _)| socket.into_std()) {
            Ok(socket) => {
                let conversation = converse(socket, service.clone(), connections.watcher());
                workers.spawn(async {
                    conversation.await.unwrap_or_else(|cause| tracing::debug!("a connection failed: {cause}"))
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
    if time::timeout(GRACE, connections.shutdown()).await.is_err() {
        tracing::warn!("stopping with requests unfinished");
    }
    Ok(())
}

async fn converse(socket: TcpStream, service: Arc<Service>, watcher: Watcher) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let socket = TokioIo::new(tokio::net::TcpStream::from_std(socket)?);
    let lockstep = Lockstep::default();
    let answer = service_fn(|request| lockstep.observe(service.answer(request)));
    let connection = watcher.watch(http1::Builder::new().serve_connection(socket, answer));
    lockstep.drive(connection).await.map_err(io::Error::other)
}
