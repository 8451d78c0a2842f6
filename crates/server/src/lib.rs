//! DynamoDB's HTTP protocol in front of a [`Database`].

mod failure;
mod http;
mod json;
mod local;
mod operations;

use std::{pin::pin, sync::Arc, time::Duration};

use ebbdb_engine::Database;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::{rt::TokioIo, server::graceful::GracefulShutdown};
use tokio::{net::TcpListener, time};

use crate::http::Service;

/// How long requests under way get to finish when the server stops.
const GRACE: Duration = Duration::from_secs(3);

/// Answers requests until `stop` completes.
pub async fn serve(listener: TcpListener, database: Database, stop: impl Future<Output = ()>) {
    let service = Arc::new(Service::new(database));
    let connections = GracefulShutdown::new();
    let mut stop = pin!(stop);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => break,
        };
        match accepted.and_then(|(socket, _)| socket.set_nodelay(true).map(|()| socket)) {
            Ok(socket) => {
                let (service, watcher) = (service.clone(), connections.watcher());
                tokio::spawn(async move {
                    let answer = service_fn(|request| service.answer(request));
                    let connection = http1::Builder::new().serve_connection(TokioIo::new(socket), answer);
                    if let Err(cause) = watcher.watch(connection).await {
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
    if time::timeout(GRACE, connections.shutdown()).await.is_err() {
        tracing::warn!("stopping with requests unfinished");
    }
}
