//! Serves a request that came over no connection of its own, and returns the reply in memory.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use klamm_blocking::blocking;
use klamm_protocol::frame::{Hole, SIZE_PREFIX};

use super::dispatch;
use crate::network::{Answer, Client, ClientKind, Closed, Reply};
use crate::services::Services;

/// The most records in one reply, bar the first batch. Those that go to a socket take no memory.
pub(super) fn max_records(client: &Client) -> usize {
    if client.kind == ClientKind::Connected { usize::MAX } else { 1 << 20 }
}

/// Neither frame has its size before it. A client that is over a quota waits here for its reply.
pub(crate) fn serve_whole<'a>(
    services: &'a Arc<Services>,
    client: &'a Client,
    frame: Bytes,
) -> BoxFuture<'a, Result<Bytes, Closed>> {
    Box::pin(async move {
        let reply = match dispatch(services, client, frame).await {
            Answer::Now(reply) => reply,
            Answer::Later(reply) => reply.await?,
            Answer::Never => return Ok(Bytes::new()),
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
    })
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
