//! Keeps read buffers between uses.
//!
//! A quiet connection holds no buffer, and a busy one reads into memory that is already mapped and
//! in the processor's cache.

use bytes::BytesMut;
use parking_lot::Mutex;

/// The most buffers that the pool keeps.
const MAX_BUFFERS: usize = 8;
/// A smaller buffer is not worth keeping.
const SMALLEST_BUFFER: usize = 16 * 1024;
/// A larger buffer is freed. This one has room for a few frames of 1 MiB.
pub(super) const LARGEST_BUFFER: usize = 4 * (1024 + 32) * 1024;

#[derive(Default)]
pub(crate) struct BufferPool(Mutex<Vec<BytesMut>>);

impl BufferPool {
    /// An empty buffer, which has no capacity if the pool has run out.
    pub(super) fn take(&self) -> BytesMut {
        self.0.lock().pop().unwrap_or_default()
    }

    /// Keeps an empty buffer, unless its size is wrong or a request still uses its memory.
    pub(super) fn put_back(&self, mut buffer: BytesMut) {
        let is_reusable =
            buffer.try_reclaim(SMALLEST_BUFFER) && !buffer.try_reclaim(LARGEST_BUFFER);
        let mut buffers = self.0.lock();
        if is_reusable && buffers.len() < MAX_BUFFERS {
            buffers.push(buffer);
        }
    }
}
