//! One connection, from its handshake to its end.

use std::{convert::Infallible, io, net::TcpStream, sync::Arc};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::{rt::TokioIo, server::graceful::Watcher};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{
    http::{Peer, Service},
    limits::{MAX_HEAD_BYTES, READ_BUFFER_BYTES, Watchdog, Watched},
    lockstep::Lockstep,
};

pub(crate) struct Connection {
    pub service: Arc<Service>,
    pub peer: Peer,
}

impl Connection {
    pub async fn run(&self, socket: TcpStream, shutdown: Watcher) -> io::Result<()> {
        let (service, activity) = (&*self.service, &self.peer.activity);
        socket.set_nodelay(true)?;
        let socket = Watched { socket: tokio::net::TcpStream::from_std(socket)?, activity: activity.clone() };
        let watchdog = Watchdog {
            activity,
            limits: &service.settings.limits,
            memory: &service.budget.shortages,
            connections: &service.connection_shortages,
            is_surplus: self.peer.is_surplus,
        };
        match &service.settings.tls {
            None => watchdog.guard(self.converse(socket, shutdown)).await,
            Some(tls) => {
                let secured = async { self.converse(tls.0.accept(socket).await?, shutdown).await };
                watchdog.guard(Box::pin(secured)).await
            }
        }
    }

    async fn converse(
        &self,
        socket: impl AsyncRead + AsyncWrite + Unpin + 'static,
        shutdown: Watcher,
    ) -> io::Result<()> {
        let lockstep = Lockstep::default();
        let answer = service_fn(|request| {
            lockstep.observe(async { Ok::<_, Infallible>(self.service.answer(request, &self.peer).await) })
        });
        let connection = http1::Builder::new()
            .keep_alive(!self.peer.is_surplus)
            // A write whose client hangs up is still queued, so it must go on counting against the limits.
            .half_close(true)
            .max_header_size(MAX_HEAD_BYTES)
            .max_buf_size(READ_BUFFER_BYTES)
            .serve_connection(TokioIo::new(socket), answer);
        lockstep.drive(shutdown.watch(connection)).await.map_err(io::Error::other)
    }
}
