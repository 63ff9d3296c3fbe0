//! Picks a segment up from its index files, so that only the batches after them need a walk.

use klamm_config::TopicConfig;
use klamm_protocol::Offset;

use super::{Access, Extent, Scanner, Segment};
use crate::error::{LogError, Result};

impl Segment {
    /// The whole file, of which a segment that is being loaded knows only a part.
    pub(crate) fn extent_on_disk(&self) -> Result<Extent> {
        Ok(Extent { size: self.file.size()?, ..self.extent() })
    }

    /// Loads a segment whose indexes were flushed with it, reading only its first and last batches.
    /// Returns `None`, and says why, if it has to be walked from its start instead.
    pub(crate) fn load_whole(mut self, config: &TopicConfig) -> Result<Option<Self>> {
        let extent = self.extent_on_disk()?;
        if extent.size == 0 {
            return Ok(Some(self));
        }
        let faulty = if !self.offsets.load_whole()? {
            self.offsets.path()
        } else if !self.times.load_whole()? {
            self.times.path()
        } else {
            match self.walk_tail(&extent, config) {
                Ok(false) | Err(LogError::Corrupt { .. }) => self.offsets.path(),
                Ok(true) if self.has_sound_times() => return Ok(Some(self)),
                Ok(true) => self.times.path(),
                Err(error) => return Err(error),
            }
        };
        tracing::warn!(
            "{faulty:?} is missing or does not match its segment. Rebuilding it from offset {}",
            self.base
        );
        Ok(None)
    }

    fn walk_tail(&mut self, extent: &Extent, config: &TopicConfig) -> Result<bool> {
        let mut scanner = extent.scan(Access::Short)?;
        if !self.resume(&mut scanner)? {
            return Ok(false);
        }
        while let Some(header) = scanner.header()? {
            self.track(&header, config);
            scanner.skip(&header);
        }
        Ok(true)
    }

    /// A sealed time index ends with the greatest timestamp, at an offset that the segment has.
    fn has_sound_times(&self) -> bool {
        match self.times.last() {
            Some(last) => last == self.newest && self.base + last.offset.into() < self.end,
            None => self.newest.timestamp.0 <= 0,
        }
    }

    /// Takes the index entries below `trusted` from files that may be stale, torn or preallocated.
    /// Returns the greatest offset that the files speak of.
    pub(crate) fn load_indexes_below(&mut self, trusted: Offset) -> Result<Option<Offset>> {
        let last_time = self.times.load_below(trusted - self.base)?;
        // The greatest timestamp is known only as far as the time index goes.
        let limit = self.times.last().map_or(0, |entry| i64::from(entry.offset) + 1);
        let last_offset = self.offsets.load_below(limit)?;
        let last = last_time.map(|entry| entry.offset).max(last_offset.map(|entry| entry.offset));
        Ok(last.map(|offset| self.base + offset.into()))
    }

    /// Moves the segment and `scanner` from the start to the last index entry, if that is sound.
    pub(crate) fn resume(&mut self, scanner: &mut Scanner<'_>) -> Result<bool> {
        self.newest = self.times.last().unwrap_or(self.newest);
        let Some(last) = self.offsets.last() else { return Ok(true) };
        let Some(first) = scanner.header()? else { return Ok(false) };
        self.first_timestamp = first.max_timestamp();
        self.size = last.position.into();
        scanner.jump(last)
    }
}
