//! hyper answering every request with one constant item: the most that any server here could do.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Result;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::net::TcpListener;

use crate::table::{self, ITEM_BYTES};

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    #[arg(long)]
    port: u16,
}

pub async fn serve(options: &Options) -> Result<()> {
    let listener = TcpListener::bind(SocketAddr::from((Ipv4Addr::LOCALHOST, options.port))).await?;
    let reply: &'static str = json!({"Item": table::item(ITEM_BYTES)}).to_string().leak();
    let answer = service_fn(move |request: Request<Incoming>| async move {
        request.into_body().collect().await?;
        hyper::Result::Ok(Response::new(Full::<Bytes>::from(reply)))
    });
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), answer));
    }
}
