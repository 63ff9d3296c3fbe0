//! What a partition's directory must hold, so that start-up notices a file that is lost or changed.
//!
//! Kafka's files cannot show that: compaction leaves gaps between segments too, and only some
//! segments have a `.txnindex`. A segment is listed after it is synced, and is taken off the list
//! before it is changed. So an inventory may lack segments, but has none too
//! many. A directory without one is taken as it is.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::{Buf, BufMut};
use klamm_protocol::{Offset, Timestamp, TopicId};

use crate::producers::AbortedTransactions;
use crate::segment::Segment;
use crate::storage::checksum::{self, Checksum};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Inventory {
    pub(crate) topic_id: Option<TopicId>,
    /// Of `leader-epoch-checkpoint`.
    pub(crate) epochs: Option<Checksum>,
    /// The offsets whose epochs that file has, and has from their batches. What Kafka or an older
    /// Klamm has written there may differ from the batches.
    pub(crate) epoch_offsets: Option<Range<Offset>>,
    /// By base offset.
    pub(crate) segments: BTreeMap<Offset, ListedSegment>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ListedSegment {
    /// `None` for the segment that was active when its log was closed.
    pub(crate) sealed: Option<Sealed>,
    /// These two are `None` for an index that an older Klamm or Kafka has written.
    pub(crate) offset_index: Option<Checksum>,
    pub(crate) time_index: Option<Checksum>,
    pub(crate) txn_index: Checksum,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Sealed {
    pub(crate) end: Offset,
    pub(crate) size: u64,
    pub(crate) max_timestamp: Timestamp,
}

impl ListedSegment {
    /// For a segment whose files have been written.
    pub(crate) fn active(segment: &Segment, aborted: &AbortedTransactions) -> Self {
        Self {
            sealed: None,
            offset_index: segment.offsets.checksum(),
            time_index: segment.times.checksum(),
            txn_index: Checksum::of(&aborted.encode(segment.base..segment.end)),
        }
    }

    pub(crate) fn sealed(segment: &Segment, aborted: &AbortedTransactions) -> Self {
        let max_timestamp = segment.newest.timestamp;
        let sealed = Some(Sealed { end: segment.end, size: segment.size, max_timestamp });
        Self { sealed, ..Self::active(segment, aborted) }
    }
}

impl Inventory {
    pub(crate) fn sealed(&self, base: Offset) -> Option<Sealed> {
        self.segments.get(&base)?.sealed
    }

    /// The epochs' file is current up to the end of `offsets`, and wrong before their start.
    pub(crate) fn extend_epochs(&mut self, offsets: Range<Offset>) {
        let start = self.epoch_offsets.as_ref().map_or(Offset(0), |known| known.start);
        self.epoch_offsets = Some(start.max(offsets.start)..offsets.end);
    }

    /// The sealed segments, each with its base offset.
    pub(crate) fn all_sealed(&self) -> impl DoubleEndedIterator<Item = (Offset, Sealed)> {
        self.segments.iter().filter_map(|(base, listed)| Some((*base, listed.sealed?)))
    }

    /// Every record below this offset is synced.
    pub(crate) fn sealed_below(&self) -> Offset {
        self.all_sealed().next_back().map_or(Offset(0), |(_, last)| last.end)
    }

    /// Where a segment must start if the one at `base` is the last that exists. A log does not end
    /// with a sealed segment.
    pub(crate) fn base_after(&self, base: Offset) -> Option<Offset> {
        self.sealed(base).map(|sealed| sealed.end).filter(|end| *end > base)
    }

    /// The topic id, the epochs' checksum and offsets, and then each segment: its base offset and the fields of
    /// [`ListedSegment`]. A byte before each optional field says whether it follows.
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        put_optional(&mut out, self.topic_id, |id, out| out.put_slice(id.0.as_bytes()));
        put_optional(&mut out, self.epochs, Checksum::encode);
        put_optional(&mut out, self.epoch_offsets.clone(), |offsets, out| {
            out.put_i64(offsets.start.0);
            out.put_i64(offsets.end.0);
        });
        for (base, listed) in &self.segments {
            out.put_i64(base.0);
            put_optional(&mut out, listed.sealed, |sealed, out| {
                out.put_i64(sealed.end.0);
                out.put_u64(sealed.size);
                out.put_i64(sealed.max_timestamp.0);
            });
            put_optional(&mut out, listed.offset_index, Checksum::encode);
            put_optional(&mut out, listed.time_index, Checksum::encode);
            listed.txn_index.encode(&mut out);
        }
        checksum::wrap(&out)
    }

    pub(super) fn decode(file: &[u8]) -> Option<Self> {
        let bytes = &mut checksum::unwrap(file)?;
        let topic_id = take_optional(bytes, |bytes| {
            Some(TopicId(uuid::Uuid::from_u128(bytes.try_get_u128().ok()?)))
        })?;
        let epochs = take_optional(bytes, Checksum::decode)?;
        let epoch_offsets = take_optional(bytes, |bytes| {
            Some(Offset(bytes.try_get_i64().ok()?)..Offset(bytes.try_get_i64().ok()?))
        })?;
        let mut segments = BTreeMap::new();
        while let Ok(base) = bytes.try_get_i64() {
            let listed = ListedSegment {
                sealed: take_optional(bytes, take_sealed)?,
                offset_index: take_optional(bytes, Checksum::decode)?,
                time_index: take_optional(bytes, Checksum::decode)?,
                txn_index: Checksum::decode(bytes)?,
            };
            segments.insert(Offset(base), listed);
        }
        Some(Self { topic_id, epochs, epoch_offsets, segments })
    }
}

fn take_sealed(bytes: &mut &[u8]) -> Option<Sealed> {
    Some(Sealed {
        end: Offset(bytes.try_get_i64().ok()?),
        size: bytes.try_get_u64().ok()?,
        max_timestamp: Timestamp(bytes.try_get_i64().ok()?),
    })
}

fn put_optional<T>(out: &mut Vec<u8>, value: Option<T>, put: impl FnOnce(T, &mut Vec<u8>)) {
    out.put_u8(value.is_some().into());
    if let Some(value) = value {
        put(value, out);
    }
}

fn take_optional<T>(
    bytes: &mut &[u8],
    take: impl FnOnce(&mut &[u8]) -> Option<T>,
) -> Option<Option<T>> {
    if bytes.try_get_u8().ok()? == 0 { Some(None) } else { take(bytes).map(Some) }
}
