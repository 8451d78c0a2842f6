//! The bodies of requests and replies, and what they cost while they are held.

use std::{
    io, mem,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use futures::{StreamExt, stream::BoxStream};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};

use crate::{
    failure::Failure,
    limits::{Activity, Budget, Charge, MAX_BODY_BYTES, Phase},
};

/// How long the rest of a refused body is read, so that its sender gets to see the refusal.
const LINGER: Duration = Duration::from_secs(5);

/// The whole body, and the charge for serving it.
pub(crate) async fn read(body: &mut Incoming, budget: &Arc<Budget>) -> Result<(Bytes, Charge), Failure> {
    let announced = body.size_hint().exact();
    if announced > Some(MAX_BODY_BYTES as u64) {
        return Err(Failure::TooLarge);
    }
    let most = announced.map_or(MAX_BODY_BYTES, |length| length as usize);
    let (mut gathered, mut charge) = (Vec::new(), Charge::default());
    let whole = loop {
        let Some(frame) = body.frame().await else { break gathered.into() };
        let frame = frame.map_err(|cause| Failure::Malformed(cause.to_string()))?;
        let Ok(piece) = frame.into_data() else { continue };
        if announced == Some(piece.len() as u64) {
            break piece;
        }
        let length = gathered.len() + piece.len();
        if length > most {
            return Err(Failure::TooLarge);
        }
        if length > gathered.capacity() {
            let capacity = (2 * gathered.capacity()).clamp(length, most);
            charge.cover(budget, capacity)?;
            gathered.reserve_exact(capacity - gathered.len());
        }
        gathered.extend_from_slice(&piece);
    };
    charge.cover_serving(budget, whole.len())?;
    Ok((whole, charge))
}

/// Throws away what is left of a request. Closing a socket with bytes unread would reset it.
pub(crate) fn discard(mut body: Incoming) {
    if !body.is_end_stream() {
        let drain = async move { while let Some(Ok(_)) = body.frame().await {} };
        tokio::spawn(tokio::time::timeout(LINGER, drain));
    }
}

/// The pieces of a reply too large to hold. They are asked for only as the client takes them, and
/// an error cuts the connection, so that a reply that is not whole never looks whole.
pub(crate) type Pieces = BoxStream<'static, io::Result<Bytes>>;

pub(crate) enum ReplyBody {
    Whole(Bytes),
    Streamed(Pieces, Arc<Activity>),
}

impl ReplyBody {
    /// Keeps `charge` until the last byte has gone to the socket.
    pub fn charged(bytes: Vec<u8>, charge: Charge) -> Self {
        struct Charged {
            bytes: Vec<u8>,
            _charge: Charge,
        }
        impl AsRef<[u8]> for Charged {
            fn as_ref(&self) -> &[u8] {
                &self.bytes
            }
        }
        Self::Whole(match charge.bytes() {
            0 => bytes.into(),
            _ => Bytes::from_owner(Charged { bytes, _charge: charge }),
        })
    }
}

impl Body for ReplyBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        match self.get_mut() {
            Self::Whole(bytes) => Poll::Ready((!bytes.is_empty()).then(|| Ok(Frame::data(mem::take(bytes))))),
            Self::Streamed(pieces, activity) => pieces.poll_next_unpin(context).map(|piece| {
                // Each piece is a step, so that a long download is not taken for a stalled one.
                activity.enter(if piece.is_some() { Phase::Serving } else { Phase::Idle });
                piece.map(|piece| piece.map(Frame::data))
            }),
        }
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Whole(bytes) if bytes.is_empty())
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Self::Streamed(..) => SizeHint::default(),
        }
    }
}
