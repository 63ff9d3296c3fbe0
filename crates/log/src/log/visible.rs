//! The offsets that consumers may read: from the log start offset up to the high watermark.

use klamm_protocol::Offset;

pub(super) struct VisibleRange {
    start: Offset,
    high_watermark: Offset,
    /// The high watermark in the checkpoint file, which is past the log's end if a power cut took
    /// committed records.
    stored_high_watermark: Offset,
}

impl VisibleRange {
    /// For a log that ends at `end`. `start` is past `end` if the records before `start` were never
    /// flushed. Whoever loads such a log then restarts it at `start`.
    pub(super) fn new(start: Offset, stored_high_watermark: Offset, end: Offset) -> Self {
        let high_watermark = stored_high_watermark.min(end).max(start);
        Self { start, high_watermark, stored_high_watermark }
    }

    pub(super) fn start(&self) -> Offset {
        self.start
    }

    pub(super) fn high_watermark(&self) -> Offset {
        self.high_watermark
    }

    pub(super) fn known_committed(&self) -> Offset {
        self.high_watermark.max(self.stored_high_watermark)
    }

    pub(super) fn last_stable_offset(&self, first_unstable: Option<Offset>) -> Offset {
        first_unstable.unwrap_or(self.high_watermark).clamp(self.start, self.high_watermark)
    }

    pub(super) fn set_high_watermark(&mut self, offset: Offset, end: Offset) {
        self.high_watermark = offset.clamp(self.start, end);
    }

    /// Raises the start, but not past the high watermark. Says whether it moved.
    pub(super) fn advance_start(&mut self, offset: Offset) -> bool {
        let old = self.start;
        self.start = old.max(offset.min(self.high_watermark));
        self.start > old
    }
}
