//! Holds the bytes that a client has sent, and cuts them into frames.
//!
//! A frame is a four-byte size and one request.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use klamm_protocol::FrameError;
use klamm_protocol::frame::{SIZE_PREFIX, frame_length};
use tokio::time::Instant;

use super::buffer_pool::{BufferPool, LARGEST_BUFFER};
use super::transport::Transport;

/// How far a read may run past the end of the first frame. Only those bytes may have to be moved to
/// another buffer.
pub(super) const LOOKAHEAD: usize = 16 * 1024;
/// The most that is allocated because a frame's size says so. Beyond that the buffer doubles as
/// bytes arrive, so a client cannot take memory by claiming a large frame.
const INITIAL_CAPACITY: usize = 1024 * 1024 + 2 * LOOKAHEAD;
/// How long a few bytes may stay in a buffer that earlier frames have made large.
const SHRINK_DELAY: Duration = Duration::from_millis(50);

pub(super) struct FrameBuffer<'a> {
    pool: &'a BufferPool,
    bytes: BytesMut,
    shrink: Shrink,
    max_frame: usize,
}

/// When the bytes are moved to a buffer of their own size. Taking a frame starts this afresh.
#[derive(Clone, Copy)]
enum Shrink {
    NotScheduled,
    At(Instant),
    Done,
}

impl<'a> FrameBuffer<'a> {
    pub(super) fn new(pool: &'a BufferPool, max_frame: usize) -> Self {
        Self { pool, bytes: BytesMut::new(), shrink: Shrink::NotScheduled, max_frame }
    }

    pub(super) fn set_max_frame(&mut self, max_frame: usize) {
        self.max_frame = max_frame;
    }

    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The length of the first frame, if its size has arrived and is allowed.
    pub(super) fn first_frame_length(&self) -> Option<usize> {
        frame_length(&self.bytes, self.max_frame).ok()?
    }

    /// The API key of the first frame, if all of that frame has arrived.
    pub(super) fn first_api_key(&self) -> Option<i16> {
        self.bytes.get(SIZE_PREFIX..self.first_frame_length()?)?.try_get_i16().ok()
    }

    /// The first frame without its size, if all of it has arrived.
    pub(super) fn take_frame(&mut self) -> Result<Option<Bytes>, FrameError> {
        let length = match frame_length(&self.bytes, self.max_frame)? {
            Some(length) if length <= self.bytes.len() => length,
            _ => return Ok(None),
        };
        let frame = self.bytes.split_to(length);
        self.shrink = Shrink::NotScheduled;
        if length > LARGEST_BUFFER {
            // The bytes behind a huge frame must not keep its memory allocated.
            self.bytes = BytesMut::from(&self.bytes[..]);
        }
        Ok(Some(if length <= LOOKAHEAD {
            // A copy, so that a small request that waits for long does not keep a large buffer.
            Bytes::copy_from_slice(&frame[SIZE_PREFIX..])
        } else {
            frame.freeze().slice(SIZE_PREFIX..)
        }))
    }

    /// Reads what has arrived, or fails with `WouldBlock`.
    pub(super) fn try_receive(&mut self, transport: &impl Transport) -> io::Result<usize> {
        if self.bytes.capacity() == 0 {
            self.bytes = self.pool.take();
        }
        let size = self.read_size();
        self.bytes.reserve(size);
        transport.try_receive(&mut (&mut self.bytes).limit(size))
    }

    pub(super) fn clear(&mut self) {
        self.bytes = BytesMut::new();
    }

    /// Gives the buffer back to the pool if nothing is left in it.
    pub(super) fn release_if_empty(&mut self) {
        if self.bytes.is_empty() {
            self.pool.put_back(std::mem::take(&mut self.bytes));
        }
    }

    /// Moves bytes that have waited for [`SHRINK_DELAY`] to a buffer of their own size. It never
    /// completes, and is meant to run beside whatever the connection waits for.
    pub(super) async fn shrink_after_delay(&mut self) -> Infallible {
        if matches!(self.shrink, Shrink::NotScheduled) && !self.bytes.is_empty() {
            self.shrink = Shrink::At(Instant::now() + SHRINK_DELAY);
        }
        if let Shrink::At(time) = self.shrink {
            tokio::time::sleep_until(time).await;
            self.shrink = Shrink::Done;
            if self.bytes.len() < INITIAL_CAPACITY {
                self.bytes = BytesMut::from(&self.bytes[..]);
            }
        }
        std::future::pending().await
    }

    /// The most bytes that the next read takes.
    fn read_size(&self) -> usize {
        let Some(length) = self.first_frame_length() else { return LOOKAHEAD };
        let received = self.bytes.len();
        let wanted = (length + LOOKAHEAD).saturating_sub(received).max(LOOKAHEAD);
        let spare = self.bytes.capacity() - received;
        // The buffer of a large frame is filled before it doubles.
        if received < length && spare > LOOKAHEAD && wanted > INITIAL_CAPACITY {
            return spare.min(wanted);
        }
        wanted.min(received.max(INITIAL_CAPACITY))
    }
}
