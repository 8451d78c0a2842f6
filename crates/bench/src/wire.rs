//! A keep-alive connection that speaks just enough HTTP/1.1 or RESP to find the end of a reply.
//!
//! The benchmark shares its cores with the server, so a full client would be part of the result.

use std::fmt::Display;
use std::net::SocketAddr;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const REPLY_TIMEOUT: Duration = Duration::from_secs(120);
const READ_BYTES: usize = 16 * 1024;

/// Servers check that a signature has this shape, but on loopback none of them verifies it.
const DUMMY_SIGNATURE: &str = "X-Amz-Date: 20260101T000000Z\r\n\
    Authorization: AWS4-HMAC-SHA256 Credential=dummy/20260101/us-east-1/dynamodb/aws4_request, \
    SignedHeaders=content-type;host;x-amz-date;x-amz-target, \
    Signature=0000000000000000000000000000000000000000000000000000000000000000";

/// Encodes a call to DynamoDB or to DynamoDB Streams.
pub fn dynamodb_request(operation: &str, body: impl Display) -> Vec<u8> {
    let service = match operation {
        "DescribeStream" | "GetShardIterator" | "GetRecords" => "DynamoDBStreams",
        _ => "DynamoDB",
    };
    let body = body.to_string();
    format!(
        "POST / HTTP/1.1\r\nHost: localhost\r\n{DUMMY_SIGNATURE}\r\n\
         Content-Type: application/x-amz-json-1.0\r\nX-Amz-Target: {service}_20120810.{operation}\r\n\
         Content-Length: {}\r\n\r\n{body}",
        body.len()
    )
    .into_bytes()
}

/// Encodes a Valkey command.
pub fn resp_request(words: &[&str]) -> Vec<u8> {
    let strings: String = words.iter().map(|word| format!("${}\r\n{word}\r\n", word.len())).collect();
    format!("*{}\r\n{strings}", words.len()).into_bytes()
}

#[derive(Clone, Copy)]
pub enum Protocol {
    Http,
    Resp,
}

pub struct Reply<'a> {
    pub succeeded: bool,
    pub body: &'a [u8],
}

pub struct Connection {
    pub reply_timeout: Duration,
    stream: TcpStream,
    protocol: Protocol,
    received: Vec<u8>,
}

impl Connection {
    pub async fn open(address: SocketAddr, protocol: Protocol) -> Result<Self> {
        let stream = TcpStream::connect(address).await.with_context(|| format!("connecting to {address}"))?;
        stream.set_nodelay(true)?;
        Ok(Self { reply_timeout: REPLY_TIMEOUT, stream, protocol, received: Vec::new() })
    }

    pub async fn exchange(&mut self, request: &[u8]) -> Result<Reply<'_>> {
        let frame = tokio::time::timeout(self.reply_timeout, self.send_and_receive(request))
            .await
            .context("the server did not reply")??;
        Ok(Reply { succeeded: frame.succeeded, body: &self.received[frame.body] })
    }

    async fn send_and_receive(&mut self, request: &[u8]) -> Result<Frame> {
        // A server may refuse a large request and close before all of it has been sent.
        let sent = self.stream.write_all(request).await;
        self.receive().await.map_err(|error| sent.err().map_or(error, Into::into))
    }

    async fn receive(&mut self) -> Result<Frame> {
        self.received.clear();
        loop {
            self.received.reserve(READ_BYTES);
            ensure!(self.stream.read_buf(&mut self.received).await? > 0, "the server closed the connection");
            let frame = match self.protocol {
                Protocol::Http => http_frame(&self.received)?,
                Protocol::Resp => resp_frame(&self.received)?,
            };
            if let Some(frame) = frame {
                return Ok(frame);
            }
        }
    }
}

/// A reply that has arrived whole.
#[derive(Debug, PartialEq)]
struct Frame {
    succeeded: bool,
    body: Range<usize>,
}

fn http_frame(bytes: &[u8]) -> Result<Option<Frame>> {
    let mut headers = [httparse::EMPTY_HEADER; 24];
    let mut response = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(start) = response.parse(bytes)? else { return Ok(None) };
    let length = response.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
    let length: u32 = str::from_utf8(length.context("the reply has no Content-Length")?.value)?.parse()?;
    let body = start..start + length as usize;
    Ok((body.end <= bytes.len()).then_some(Frame { succeeded: response.code == Some(200), body }))
}

fn resp_frame(bytes: &[u8]) -> Result<Option<Frame>> {
    let Some(line_end) = bytes.windows(2).position(|pair| pair == b"\r\n") else { return Ok(None) };
    let (succeeded, body) = match &bytes[..line_end] {
        [b'+' | b':', ..] => (true, 1..line_end),
        [b'-', ..] => (false, 1..line_end),
        b"$-1" => (true, line_end..line_end),
        [b'$', digits @ ..] => {
            let length: u32 = str::from_utf8(digits)?.parse()?;
            (true, line_end + 2..line_end + 2 + length as usize)
        }
        line => bail!("unexpected reply: {}", line.escape_ascii()),
    };
    Ok((body.end + 2 <= bytes.len()).then_some(Frame { succeeded, body }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_framed(parse: fn(&[u8]) -> Result<Option<Frame>>, reply: &str, succeeded: bool, body: &str) {
        for end in 0..reply.len() {
            assert_eq!(parse(&reply.as_bytes()[..end]).unwrap(), None, "{:?}", &reply[..end]);
        }
        let frame = parse(reply.as_bytes()).unwrap().unwrap();
        assert_eq!((frame.succeeded, &reply[frame.body]), (succeeded, body));
    }

    #[test]
    fn http_reply_is_framed_only_at_its_last_byte() {
        assert_framed(http_frame, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}", true, "{}");
        assert_framed(http_frame, "HTTP/1.1 400 Bad Request\r\ncontent-length: 2\r\n\r\nno", false, "no");
    }

    #[test]
    fn resp_reply_is_framed_only_at_its_last_byte() {
        assert_framed(resp_frame, "$4\r\na\r\nb\r\n", true, "a\r\nb");
        assert_framed(resp_frame, "$-1\r\n", true, "");
        assert_framed(resp_frame, ":42\r\n", true, "42");
        assert_framed(resp_frame, "-ERR no\r\n", false, "ERR no");
    }
}
