//! The reply to a request that came over no connection of its own, as one frame in memory.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use klamm_blocking::blocking;
use klamm_protocol::frame::{Hole, SIZE_PREFIX};

use crate::network::{Answer, Client, ClientKind, Closed, Reply};
use crate::services::Services;

/// The most records in one reply, bar the first batch. Those that go to a socket take no memory.
pub(super) fn max_records(client: &Client) -> usize {
    if client.kind == ClientKind::Connected { usize::MAX } else { 1 << 20 }
}

/// Serves a frame for a client that has no connection. Neither frame has its size before it.
pub(super) type ServeWhole =
    for<'a> fn(&'a Arc<Services>, &'a Client, Bytes) -> BoxFuture<'a, Result<Bytes, Closed>>;

/// The reply's frame. A client that is over a quota waits here for it.
pub(super) async fn into_frame(answer: Answer, client: &Client) -> Result<Bytes, Closed> {
    let reply = match answer {
        Answer::Now(reply) => reply,
        Answer::Later(reply) => reply.await?,
        Answer::NoneOfItsOwn => return Ok(Bytes::new()),
        Answer::Several(_) => unreachable!("only a connection has a next request"),
        Answer::Close(closed) => return Err(closed),
        Answer::Last(last) => return Err(last.1),
    };
    if let Some(end) = client.take_mute() {
        tokio::time::sleep_until(end).await;
    }
    let frame = if reply.records.is_empty() {
        reply.frame
    } else {
        blocking(move || fill_holes(reply)).await?
    };
    Ok(Bytes::from(frame).slice(SIZE_PREFIX..))
}

fn fill_holes(Reply { frame, records }: Reply) -> io::Result<Vec<u8>> {
    let (mut whole, mut copied) = (Vec::new(), 0);
    for (Hole(at), range) in records {
        whole.extend_from_slice(&frame[copied..at]);
        whole.extend_from_slice(&range.read()?);
        copied = at;
    }
    whole.extend_from_slice(&frame[copied..]);
    Ok(whole)
}
