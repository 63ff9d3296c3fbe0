//! Applies a snapshot, and then the segments that follow it.

use std::collections::BTreeSet;
use std::io::Read;

use klamm_protocol::messages::Stored;
use klamm_protocol::messages::kraft::{MetadataRecord, VotersRecord};
use klamm_protocol::records::{Batch, Record};
use klamm_protocol::{BrokerId, LeaderEpoch, Offset};

use crate::batches::{BatchError, BatchReader};
use crate::image::Image;

/// The keys of control records: a version, and a type.
pub(crate) const SNAPSHOT_FOOTER: [u8; 4] = [0, 0, 0, 4];
pub(crate) const VOTERS: [u8; 4] = [0, 0, 0, 6];

/// Where a log or a snapshot ends. Raft prefers the log with the greater one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    /// That of the last record.
    pub(crate) epoch: LeaderEpoch,
    pub(crate) end_offset: Offset,
}

impl Position {
    pub(crate) const START: Self = Self { epoch: LeaderEpoch(0), end_offset: Offset(0) };
}

/// What a segment ends with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tail {
    Whole,
    /// Part of a batch, from this byte on, as a crash may leave at the end of a log.
    Torn(u64),
}

/// An error says what is wrong and where in the file, which the caller names.
pub(crate) struct Replay {
    pub(crate) image: Image,
    pub(crate) position: Position,
    /// Only the log of a dynamic quorum names its voters.
    pub(crate) voters: Option<BTreeSet<BrokerId>>,
    snapshot: Position,
}

impl Default for Replay {
    fn default() -> Self {
        let (image, position) = (Image::default(), Position::START);
        Self { image, position, voters: None, snapshot: position }
    }
}

impl Replay {
    /// `position` is in the snapshot's name. The one at the start is written by a format, and Klamm
    /// gives it no footer.
    pub(crate) fn from_snapshot(position: Position, input: impl Read) -> Result<Self, String> {
        let mut replay = Self { position, snapshot: position, ..Self::default() };
        let (mut batches, mut has_footer) = (BatchReader::new(input), false);
        while let Some(batch) = batches.next().map_err(|error| error.to_string())? {
            let is_control = batch.header().is_control();
            for_each_record(&batch, |record| {
                has_footer = is_control && record.key == Some(&SNAPSHOT_FOOTER);
                replay.apply(is_control, record)
            })?;
        }
        if has_footer || position == Position::START {
            Ok(replay)
        } else {
            Err("it is cut short, as it has no footer".into())
        }
    }

    /// `base` is in the segment's name.
    pub(crate) fn add_segment(&mut self, base: Offset, input: impl Read) -> Result<Tail, String> {
        if base > self.position.end_offset {
            return Err(self.gap(base));
        }
        let (mut batches, mut end) = (BatchReader::new(input), base);
        loop {
            match batches.next() {
                Ok(Some(batch)) => end = self.add_batch(end, &batch)?,
                Ok(None) => return Ok(Tail::Whole),
                Err(error @ BatchError::Damaged { position, .. }) => {
                    return match batches.has_sound_batch_left(end) {
                        Ok(false) => Ok(Tail::Torn(position)),
                        Ok(true) => Err(format!("at offset {end}, {error}")),
                        Err(error) => Err(error.to_string()),
                    };
                }
                Err(error) => return Err(error.to_string()),
            }
        }
    }

    /// The batch should begin at `expected`. Returns the offset after it.
    fn add_batch(&mut self, expected: Offset, batch: &Batch<'_>) -> Result<Offset, String> {
        let header = batch.header();
        // The checksum covers neither the offset nor the epoch.
        if header.base_offset() != expected || header.last_offset_delta() < 0 {
            return Err(format!("the batch at offset {expected} has other offsets"));
        }
        let end_offset = header.next_offset();
        let epoch = header.leader_epoch().unwrap_or(LeaderEpoch(-1));
        // A follower that is sent a snapshot may crash before it has emptied its older log.
        let is_replaced = self.position == self.snapshot && epoch < self.snapshot.epoch;
        if end_offset <= self.snapshot.end_offset || is_replaced {
            return Ok(end_offset);
        }
        let first = expected.max(self.snapshot.end_offset);
        if first != self.position.end_offset {
            return Err(self.gap(first));
        }
        if epoch < self.position.epoch {
            return Err(format!("the batch at offset {expected} has an older epoch than the last"));
        }
        for_each_record(batch, |record| {
            if record.offset < first { Ok(()) } else { self.apply(header.is_control(), record) }
        })?;
        self.position = Position { epoch, end_offset };
        Ok(end_offset)
    }

    fn apply(&mut self, is_control: bool, record: &Record<'_>) -> Result<(), String> {
        let value = record.value.unwrap_or_default();
        if !is_control {
            let read = MetadataRecord::read(value).map_err(|error| error.to_string())?;
            return read.map_or(Ok(()), |record| self.image.apply(record));
        }
        if record.key == Some(&VOTERS) {
            let read = VotersRecord::read(value).map_err(|error| error.to_string())?;
            let voters = read.ok_or("it names the voters in an unknown version")?.voters;
            self.voters = Some(voters.iter().map(|voter| BrokerId(voter.voter_id)).collect());
        }
        Ok(())
    }

    fn gap(&self, next: Offset) -> String {
        format!(
            "it goes on at offset {next}, but the log so far ends at {}",
            self.position.end_offset
        )
    }
}

fn for_each_record(
    batch: &Batch<'_>,
    mut action: impl FnMut(&Record<'_>) -> Result<(), String>,
) -> Result<(), String> {
    let (mut records, base) = (batch.records(), batch.header().base_offset());
    while let Some(record) =
        records.next().map_err(|error| format!("the batch at offset {base} is damaged: {error}"))?
    {
        let offset = record.offset;
        action(&record).map_err(|reason| format!("the record at offset {offset}: {reason}"))?;
    }
    Ok(())
}
