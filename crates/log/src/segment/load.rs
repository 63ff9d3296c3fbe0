//! Loads a segment from its index files, and reads only the batches after their last entries.

use klamm_config::TopicConfig;
use klamm_protocol::Offset;

use super::{Access, Extent, Scanner, Segment};
use crate::error::{LogError, Result};

/// Loads a segment whose indexes were flushed with it, reading only its first and last batches.
/// Returns `None`, and says why, if it has to be walked from its start instead.
pub(crate) fn from_flushed_indexes(
    mut segment: Segment,
    config: &TopicConfig,
) -> Result<Option<Segment>> {
    let extent = segment.extent_on_disk()?;
    if extent.size == 0 {
        return Ok(Some(segment));
    }
    let faulty = if !segment.offsets.load_whole()? {
        segment.offsets.path()
    } else if !segment.times.load_whole()? {
        segment.times.path()
    } else {
        match read_tail(&mut segment, &extent, config) {
            Ok(false) | Err(LogError::Corrupt { .. }) => segment.offsets.path(),
            Ok(true) if has_valid_time_index(&segment) => return Ok(Some(segment)),
            Ok(true) => segment.times.path(),
            Err(error) => return Err(error),
        }
    };
    tracing::warn!(
        "{faulty:?} is missing or does not match its segment. Rebuilding it from offset {}",
        segment.base
    );
    Ok(None)
}

fn read_tail(segment: &mut Segment, extent: &Extent, config: &TopicConfig) -> Result<bool> {
    let mut scanner = extent.scan(Access::Short)?;
    if !seek_last_entry(segment, &mut scanner)? {
        return Ok(false);
    }
    while let Some(header) = scanner.header()? {
        segment.track(&header, config);
        scanner.skip(&header);
    }
    Ok(true)
}

/// A sealed time index ends with the greatest timestamp, at an offset that the segment has.
fn has_valid_time_index(segment: &Segment) -> bool {
    match segment.times.last() {
        Some(last) => last == segment.newest && segment.base + last.offset.into() < segment.end,
        None => segment.newest.timestamp.0 <= 0,
    }
}

/// Takes the index entries below `offset_limit` from files that may be stale, torn or preallocated.
/// Returns the greatest offset in the files.
pub(crate) fn indexes_below(segment: &mut Segment, offset_limit: Offset) -> Result<Option<Offset>> {
    let last_time = segment.times.load_below(offset_limit - segment.base)?;
    // The greatest timestamp is known only as far as the time index goes.
    let limit = segment.times.last().map_or(0, |entry| i64::from(entry.offset) + 1);
    let last_offset = segment.offsets.load_below(limit)?;
    let last = last_time.map(|entry| entry.offset).max(last_offset.map(|entry| entry.offset));
    Ok(last.map(|offset| segment.base + offset.into()))
}

/// Moves the segment and `scanner` from the start to the last index entry, and says whether
/// that entry is valid.
pub(crate) fn seek_last_entry(segment: &mut Segment, scanner: &mut Scanner<'_>) -> Result<bool> {
    segment.newest = segment.times.last().unwrap_or(segment.newest);
    let Some(last) = segment.offsets.last() else { return Ok(true) };
    let Some(first) = scanner.header()? else { return Ok(false) };
    segment.first_timestamp = first.max_timestamp();
    segment.size = last.position.into();
    scanner.jump(last)
}
