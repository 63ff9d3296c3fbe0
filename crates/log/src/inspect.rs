//! Shows the binary files beside a segment as text, in the words of Kafka's DumpLogSegments.

use klamm_protocol::{Offset, Timestamp};

use crate::producers::{aborted, snapshot};
use crate::segment::{Entry, OffsetEntry, TimeEntry, valid_entries};
use crate::storage::names::FileKind;

#[derive(Debug, PartialEq, Eq)]
pub struct Inspection {
    /// A line for each entry before any damage.
    pub lines: Vec<String>,
    /// The same entries, if the file is an index of offsets or of times.
    pub claims: Vec<IndexClaim>,
    pub damage: Option<String>,
}

/// What an entry of an index says about the batch that ends at `offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexClaim {
    Position { offset: Offset, position: u64 },
    Time { timestamp: Timestamp, offset: Offset },
}

impl IndexClaim {
    fn line(&self) -> String {
        match self {
            Self::Position { offset, position } => format!("offset: {offset} position: {position}"),
            Self::Time { timestamp, offset } => format!("timestamp: {timestamp} offset: {offset}"),
        }
    }
}

/// `None` unless `name` is that of an index or a snapshot. It gives the file's kind and offset.
pub fn inspect(name: &str, bytes: &[u8]) -> Option<Inspection> {
    let (kind, base) = FileKind::parse(name)?;
    Some(match kind {
        FileKind::Log => return None,
        FileKind::OffsetIndex => index(bytes, |OffsetEntry { offset, position }| {
            IndexClaim::Position { offset: base + offset.into(), position: position.into() }
        }),
        FileKind::TimeIndex => index(bytes, |TimeEntry { timestamp, offset }| IndexClaim::Time {
            timestamp,
            offset: base + offset.into(),
        }),
        FileKind::TxnIndex => {
            whole(transactions(bytes, base), "its entries are cut short or out of order")
        }
        FileKind::Snapshot => whole(producers(bytes), "its version, length or checksum is wrong"),
    })
}

fn index<E: Entry>(bytes: &[u8], read: impl Fn(E) -> IndexClaim) -> Inspection {
    let claims: Vec<IndexClaim> = valid_entries(bytes).map(read).collect();
    let end = claims.len() * E::SIZE;
    let is_padding =
        bytes.len().is_multiple_of(E::SIZE) && bytes[end..].iter().all(|byte| *byte == 0);
    let damage =
        (!is_padding).then(|| format!("the entry at byte {end} is cut short or out of order"));
    Inspection { lines: claims.iter().map(IndexClaim::line).collect(), claims, damage }
}

fn whole(lines: Option<Vec<String>>, damage: &str) -> Inspection {
    Inspection {
        damage: lines.is_none().then(|| damage.to_owned()),
        lines: lines.unwrap_or_default(),
        claims: Vec::new(),
    }
}

fn transactions(bytes: &[u8], base: Offset) -> Option<Vec<String>> {
    let lines = aborted::decode(bytes, base)?.into_iter().map(|txn| {
        format!(
            "version: 0 producerId: {} firstOffset: {} lastOffset: {} lastStableOffset: {}",
            txn.producer_id, txn.first_offset, txn.last_offset, txn.last_stable_offset
        )
    });
    Some(lines.collect())
}

/// A line for each batch that a producer is remembered by, or one if there is none.
fn producers(bytes: &[u8]) -> Option<Vec<String>> {
    let mut lines = Vec::new();
    for (id, producer) in snapshot::decode(bytes)?.iter() {
        let start =
            producer.transaction_start.map_or(".empty".into(), |start| format!("[{start}]"));
        let state = format!(
            "producerId: {id} producerEpoch: {} coordinatorEpoch: {} currentTxnFirstOffset: \
             OptionalLong{start}",
            producer.epoch, producer.coordinator_epoch
        );
        if producer.batches.is_empty() {
            lines.push(format!("{state} lastTimestamp: {}", producer.last_timestamp));
        }
        for batch in &producer.batches {
            let (last, delta, time) = (batch.last_sequence, batch.offset_delta, batch.timestamp);
            let first = last.wrapping_sub(delta) & i32::MAX;
            lines.push(format!(
                "{state} lastTimestamp: {time} firstSequence: {first} lastSequence: {last} \
                 lastOffset: {} offsetDelta: {delta} timestamp: {time}",
                batch.last_offset
            ));
        }
    }
    Some(lines)
}
