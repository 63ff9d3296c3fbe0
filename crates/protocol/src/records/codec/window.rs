//! The buffer between a codec and the record reader.

use std::cell::Cell;
use std::mem;

use super::step::DecodeError;

/// How much a codec without blocks of its own is asked for at a time. It fits the L2 cache.
pub(super) const CHUNK_SIZE: usize = 128 << 10;
/// A thread keeps its buffer for the next batch, unless a huge record has grown it past this.
const MAX_SPARE_SIZE: usize = 8 << 20;

thread_local! {
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Decompressed bytes that have not been read yet, and room for more.
pub(super) struct Window {
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    total: usize,
    limit: usize,
}

impl Window {
    /// A window through which `limit` bytes may pass.
    pub(super) fn new(limit: usize) -> Self {
        Self { buffer: SPARE.take(), start: 0, end: 0, total: 0, limit }
    }

    pub(super) fn unread(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    pub(super) fn take(&mut self, length: usize) -> Option<&[u8]> {
        let taken = self.buffer[self.start..self.end].get(..length)?;
        self.start += length;
        Some(taken)
    }

    pub(super) fn total(&self) -> usize {
        self.total
    }

    /// How many more bytes the limit allows.
    pub(super) fn allowance(&self) -> usize {
        self.limit.saturating_sub(self.total)
    }

    /// Space for `length` more bytes. [`Self::commit`] says how many were written.
    pub(super) fn room(&mut self, length: usize) -> &mut [u8] {
        let unread = self.start..self.end;
        let needed = unread.len() + length;
        if needed > self.buffer.len() && self.start == 0 && unread.len() > MAX_SPARE_SIZE {
            // A huge record grows where it is: a copy would hold it twice.
            self.buffer.resize(needed, 0);
        } else if needed > self.buffer.len() {
            // Unlike `resize`, this leaves pages that are never written untouched.
            let mut grown = vec![0; needed.next_power_of_two()];
            grown[..unread.len()].copy_from_slice(self.unread());
            self.buffer = grown;
        } else if self.start > 0 {
            self.buffer.copy_within(unread.clone(), 0);
        }
        (self.start, self.end) = (0, unread.len());
        &mut self.buffer[self.end..needed]
    }

    pub(super) fn commit(&mut self, written: usize) -> Result<(), DecodeError> {
        self.end += written;
        self.total += written;
        if self.total > self.limit { Err(DecodeError::OverLimit) } else { Ok(()) }
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        if self.buffer.len() <= MAX_SPARE_SIZE {
            SPARE.set(mem::take(&mut self.buffer));
        }
    }
}
