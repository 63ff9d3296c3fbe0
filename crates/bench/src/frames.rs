//! Frames on a socket.

use bytes::{Buf, Bytes, BytesMut};
use kafka_protocol::protocol::{Request, StrBytes};
use klamm_protocol::frame::{SIZE_PREFIX, encode_request, frame_length};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::error::Result;

/// The last version of both Produce and Fetch that names topics rather than their ids.
pub(crate) const VERSION: i16 = 12;
/// A request is encoded once, so they all have the same id.
pub(crate) const CORRELATION_ID: i32 = 1;
const MAX_FRAME_SIZE: usize = 100 << 20;
const MIN_READ_SIZE: usize = 16 << 10;

pub(crate) fn encode(request: &impl Request, version: i16) -> Result<Vec<u8>> {
    let mut frame = Vec::new();
    let client_id = StrBytes::from_static_str("klamm-bench");
    encode_request(&mut frame, CORRELATION_ID, client_id, version, request)?;
    Ok(frame)
}

pub(crate) struct Connection<S> {
    pub(crate) socket: S,
    received: BytesMut,
}

impl<S: AsyncRead + Unpin> Connection<S> {
    pub(crate) fn new(socket: S) -> Self {
        Self { socket, received: BytesMut::new() }
    }

    /// The next frame, without its size, or `None` if the peer has closed the connection.
    pub(crate) async fn receive(&mut self) -> Result<Option<Bytes>> {
        loop {
            if let Some(frame) = self.take_received()? {
                return Ok(Some(frame));
            }
            let length = frame_length(&self.received, MAX_FRAME_SIZE)?.unwrap_or(0);
            let missing = length.saturating_sub(self.received.len());
            self.received.reserve(if missing > 0 { missing } else { MIN_READ_SIZE });
            if self.socket.read_buf(&mut self.received).await? == 0 {
                return Ok(None);
            }
        }
    }

    /// The next frame, if all of it has been read already.
    pub(crate) fn take_received(&mut self) -> Result<Option<Bytes>> {
        let length = frame_length(&self.received, MAX_FRAME_SIZE)?;
        Ok(length.filter(|&length| length <= self.received.len()).map(|length| {
            self.received.advance(SIZE_PREFIX);
            self.received.split_to(length - SIZE_PREFIX).freeze()
        }))
    }
}
