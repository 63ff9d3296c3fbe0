//! Which bytes of a segment may be sent without being verified.
//!
//! Those are the bytes that this process has written or verified, for as long as they stay in the
//! page cache. The kernel reads ahead, so one read from the disk ends the trust in the whole file.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

/// About one for each reader. The oldest is forgotten first.
const MAX_RANGES: usize = 16;

pub(crate) struct Trust {
    /// This process has written every byte from here on.
    written_from: AtomicU64,
    /// No two touch.
    verified: Mutex<Vec<Range<u64>>>,
}

impl Default for Trust {
    fn default() -> Self {
        Self { written_from: u64::MAX.into(), verified: Mutex::default() }
    }
}

impl Trust {
    pub(crate) fn covers(&self, bytes: &Range<u64>) -> bool {
        let end = bytes.end.min(self.written_from.load(Relaxed));
        bytes.start >= end
            || self.verified.lock().iter().any(|it| it.start <= bytes.start && end <= it.end)
    }

    pub(super) fn on_append(&self, position: u64) {
        self.written_from.fetch_min(position, Relaxed);
    }

    pub(crate) fn on_verified(&self, mut bytes: Range<u64>) {
        let mut verified = self.verified.lock();
        let Range { start, end } = bytes;
        for touching in verified.extract_if(.., |it| it.start <= end && start <= it.end) {
            bytes = bytes.start.min(touching.start)..bytes.end.max(touching.end);
        }
        if verified.len() == MAX_RANGES {
            verified.remove(0);
        }
        verified.push(bytes);
    }

    /// A read has missed the page cache, when the file had `size` bytes.
    pub(crate) fn on_cache_miss(&self, size: u64) {
        self.written_from.fetch_max(size, Relaxed);
        self.verified.lock().clear();
    }
}
