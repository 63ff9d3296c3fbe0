//! Cuts a connection's bytes into frames.

use std::io;

use bytes::{BufMut, Bytes, BytesMut};
use klamm_protocol::FrameError;
use klamm_protocol::frame::{SIZE_PREFIX, frame_length};
use parking_lot::Mutex;

use super::transport::Transport;

/// How far a read may run past the frame in hand. Those bytes may be moved once; the rest never are.
const LOOKAHEAD: usize = 16 * 1024;
/// The room that a frame gets on its word alone. Beyond it, room doubles as bytes really arrive.
const TRUSTED_ROOM: usize = 1024 * 1024 + 2 * LOOKAHEAD;
/// The most buffers that wait in the pool.
const SPARE_BUFFERS: usize = 8;

/// Read buffers between uses. A quiet connection holds none, and a busy one reads into memory that
/// is already mapped and cached.
#[derive(Default)]
pub(super) struct BufferPool(Mutex<Vec<BytesMut>>);

impl BufferPool {
    fn take(&self) -> BytesMut {
        self.0.lock().pop().unwrap_or_default()
    }

    fn give(&self, mut buffer: BytesMut) {
        let reusable = buffer.try_reclaim(LOOKAHEAD) && !buffer.try_reclaim(4 * TRUSTED_ROOM);
        let mut spare = self.0.lock();
        if reusable && spare.len() < SPARE_BUFFERS {
            spare.push(buffer);
        }
    }
}

/// What a client has sent and the broker has not yet started on.
pub(super) struct Inbound<'a> {
    pool: &'a BufferPool,
    buffer: BytesMut,
    pub(super) max_frame: usize,
}

impl<'a> Inbound<'a> {
    pub(super) fn new(pool: &'a BufferPool, max_frame: usize) -> Self {
        Self { pool, buffer: BytesMut::new(), max_frame }
    }

    /// The next frame without its size, if all of it has arrived.
    pub(super) fn take_frame(&mut self) -> Result<Option<Bytes>, FrameError> {
        let length = frame_length(&self.buffer, self.max_frame)?;
        Ok(length.filter(|length| *length <= self.buffer.len()).map(|length| {
            let frame = self.buffer.split_to(length);
            if length <= LOOKAHEAD {
                // A copy, so that a request that waits for long does not pin a large buffer.
                Bytes::copy_from_slice(&frame[SIZE_PREFIX..])
            } else {
                frame.freeze().slice(SIZE_PREFIX..)
            }
        }))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.buffer.is_empty()
    }

    /// Gives the buffer back if nothing is left in it.
    pub(super) fn release(&mut self) {
        if self.buffer.is_empty() {
            self.pool.give(std::mem::take(&mut self.buffer));
        }
    }

    /// Waits for more bytes, and returns how many came: none when the client has hung up.
    pub(super) async fn fill(&mut self, transport: &impl Transport) -> io::Result<usize> {
        loop {
            transport.readable().await?;
            if self.buffer.capacity() == 0 {
                self.buffer = self.pool.take();
            }
            let wanted = self.wanted();
            self.buffer.reserve(wanted);
            match transport.try_receive(&mut (&mut self.buffer).limit(wanted)) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.release(),
                received => return received,
            }
        }
    }

    /// The size of the next read.
    fn wanted(&self) -> usize {
        let have = self.buffer.len();
        let Ok(Some(length)) = frame_length(&self.buffer, self.max_frame) else { return LOOKAHEAD };
        let rest = (length + LOOKAHEAD).saturating_sub(have).max(LOOKAHEAD);
        let room = self.buffer.capacity() - have;
        if have < length && room > LOOKAHEAD && rest > TRUSTED_ROOM {
            return room.min(rest);
        }
        rest.min(have.max(TRUSTED_ROOM))
    }
}
