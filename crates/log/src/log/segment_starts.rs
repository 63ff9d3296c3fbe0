//! The offsets at which segments start, as version 0 of ListOffsets gives them.

use std::sync::Arc;

use klamm_protocol::{Offset, Timestamp};

use crate::segment::Segments;
use crate::storage::{LogFile, Storage};

/// The start of each segment, and then the log's end. It is used without holding the log.
pub struct SegmentStarts {
    storage: Arc<Storage>,
    segments: Vec<(Offset, Arc<LogFile>)>,
    /// `None` if the last segment starts there.
    end: Option<Offset>,
}

impl SegmentStarts {
    pub(super) fn new(storage: &Arc<Storage>, segments: &Segments, log_start: Offset) -> Self {
        let starts = segments.iter().map(|it| (it.base.max(log_start), it.file.clone()));
        let end = (segments.active().size > 0).then(|| segments.end_offset());
        Self { storage: storage.clone(), segments: starts.collect(), end }
    }

    /// In rising order.
    pub fn all(&self) -> Vec<Offset> {
        self.segments.iter().map(|(start, _)| *start).chain(self.end).collect()
    }

    /// Those up to the last segment whose file was not written after `time`. The log's end counts
    /// as written `now`. Blocks.
    pub fn written_by(&self, time: Timestamp, now: Timestamp) -> Vec<Offset> {
        let mut offsets = self.all();
        if self.end.is_none() || now > time {
            // A file may have been deleted since, and then its offsets are of no use.
            let is_older = |(_, file): &(Offset, Arc<LogFile>)| {
                self.storage.disk.modified(file.path()).is_ok_and(|modified| modified <= time)
            };
            offsets.truncate(self.segments.iter().rposition(is_older).map_or(0, |last| last + 1));
        }
        offsets
    }
}
