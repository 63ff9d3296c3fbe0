//! Cuts a connection's bytes into frames.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use futures_util::FutureExt;
use klamm_protocol::FrameError;
use klamm_protocol::frame::{SIZE_PREFIX, frame_length};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Closed;
use super::memory::{GRACE, Memory, Share, UNCOUNTED};
use super::transport::Transport;

/// How far a read may run past the frame in hand. Those bytes may be moved once; the rest never are.
const LOOKAHEAD: usize = 16 * 1024;
/// The room that a frame gets on its word alone. Beyond it, room doubles as bytes really arrive.
const TRUSTED_ROOM: usize = 1024 * 1024 + 2 * LOOKAHEAD;
/// The most buffers that wait in the pool.
const SPARE_BUFFERS: usize = 8;
/// No larger buffer is used for a second frame.
const LARGEST_SPARE: usize = 4 * TRUSTED_ROOM;
/// How long a few waiting bytes may keep a buffer that earlier frames have made large.
const LINGER: Duration = Duration::from_millis(50);

/// Read buffers between uses. A quiet connection holds none, and a busy one reads into memory that
/// is already mapped and cached.
#[derive(Default)]
pub(crate) struct BufferPool(Mutex<Vec<BytesMut>>);

impl BufferPool {
    fn take(&self) -> BytesMut {
        self.0.lock().pop().unwrap_or_default()
    }

    fn give(&self, mut buffer: BytesMut) {
        let reusable = buffer.try_reclaim(LOOKAHEAD) && !buffer.try_reclaim(LARGEST_SPARE);
        let mut spare = self.0.lock();
        if reusable && spare.len() < SPARE_BUFFERS {
            spare.push(buffer);
        }
    }
}

/// What a client has sent and the broker has not yet started on.
pub(super) struct Inbound<'a> {
    pool: &'a BufferPool,
    memory: &'a Memory,
    buffer: BytesMut,
    /// For the first frame in the buffer, if that is large.
    share: Option<Share<'a>>,
    linger: Linger,
    pub(super) max_frame: usize,
}

/// Whether the buffer is larger than what waits in it.
#[derive(Clone, Copy)]
enum Linger {
    NotYet,
    Until(Instant),
    Shrunk,
}

impl<'a> Inbound<'a> {
    pub(super) fn new(pool: &'a BufferPool, memory: &'a Memory, max_frame: usize) -> Self {
        Self {
            pool,
            memory,
            buffer: BytesMut::new(),
            share: None,
            linger: Linger::NotYet,
            max_frame,
        }
    }

    /// The next frame without its size, if all of it has arrived.
    pub(super) fn take_frame(&mut self) -> Result<Option<Bytes>, FrameError> {
        let length = frame_length(&self.buffer, self.max_frame)?;
        Ok(length.filter(|length| *length <= self.buffer.len()).map(|length| {
            let frame = self.buffer.split_to(length);
            self.linger = Linger::NotYet;
            if length > LARGEST_SPARE {
                self.buffer = BytesMut::from(&self.buffer[..]);
            }
            if length <= LOOKAHEAD {
                // A copy, so that a request that waits for long does not pin a large buffer.
                Bytes::copy_from_slice(&frame[SIZE_PREFIX..])
            } else {
                frame.freeze().slice(SIZE_PREFIX..)
            }
        }))
    }

    /// The API key of the next frame, if all of it has arrived.
    pub(super) fn next_api(&self) -> Option<i16> {
        let length = frame_length(&self.buffer, self.max_frame).ok()??;
        self.buffer.get(SIZE_PREFIX..length)?.try_get_i16().ok()
    }

    /// What is counted for the frame that was just taken.
    pub(super) fn take_share(&mut self) -> Option<Share<'a>> {
        self.share.take()
    }

    /// Whether another read would take little memory.
    pub(super) fn may_read_ahead(&self) -> bool {
        self.buffer.len() < LOOKAHEAD && self.counted_length().is_none()
    }

    pub(super) fn discard(&mut self) {
        (self.buffer, self.share) = (BytesMut::new(), None);
    }

    /// Gives up a large buffer during a long wait.
    pub(super) async fn rest(&mut self) -> Infallible {
        self.release();
        shrink_in_time(&mut self.buffer, &mut self.linger).await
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
    pub(super) async fn fill(&mut self, transport: &impl Transport) -> Result<usize, Closed> {
        if let Some(length) = self.counted_length().filter(|_| self.share.is_none()) {
            let (memory, asked) = (self.memory, Instant::now());
            self.share = tokio::select! {
                biased;
                share = memory.for_frame(length) => Some(share),
                never = self.rest() => match never {},
            };
            // It has had its grace while it waited, and must not hold up the queue for another.
            let readable = tokio::task::unconstrained(transport.readable());
            if asked.elapsed() >= GRACE && readable.now_or_never().is_none() {
                return Err(Closed::HeldMemory);
            }
        }
        loop {
            self.readable(transport).await?;
            if self.buffer.capacity() == 0 {
                self.buffer = self.pool.take();
            }
            let wanted = self.wanted();
            self.buffer.reserve(wanted);
            match transport.try_receive(&mut (&mut self.buffer).limit(wanted)) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.release(),
                received => return Ok(received?),
            }
        }
    }

    async fn readable(&mut self, transport: &impl Transport) -> Result<(), Closed> {
        let Self { buffer, share, linger, .. } = self;
        let received = buffer.len();
        let stalled = async {
            match share {
                Some(share) => share.stalled(received).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            ready = transport.readable() => Ok(ready?),
            () = stalled => Err(Closed::HeldMemory),
            never = shrink_in_time(buffer, linger) => match never {},
        }
    }

    /// The length of the first frame, if it needs a share.
    fn counted_length(&self) -> Option<usize> {
        frame_length(&self.buffer, self.max_frame).ok()?.filter(|length| *length > UNCOUNTED)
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

/// Moves what has waited for [`LINGER`] into a buffer of its own size.
async fn shrink_in_time(buffer: &mut BytesMut, linger: &mut Linger) -> Infallible {
    if matches!(linger, Linger::NotYet) && !buffer.is_empty() {
        *linger = Linger::Until(Instant::now() + LINGER);
    }
    if let Linger::Until(end) = *linger {
        tokio::time::sleep_until(end).await;
        *linger = Linger::Shrunk;
        if buffer.len() < TRUSTED_ROOM {
            *buffer = BytesMut::from(&buffer[..]);
        }
    }
    std::future::pending().await
}
