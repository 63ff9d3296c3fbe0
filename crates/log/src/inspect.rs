//! Shows the binary files beside a segment as text, in the words of Kafka's DumpLogSegments.

use klamm_protocol::Offset;

use crate::producers::{aborted, snapshot};
use crate::segment::{Entry, OffsetEntry, TimeEntry, valid_entries};
use crate::storage::names::FileKind;

#[derive(Debug, PartialEq, Eq)]
pub struct Inspection {
    /// A line for each entry before any damage.
    pub lines: Vec<String>,
    pub damage: Option<String>,
}

/// `None` unless `name` is that of an index or a snapshot. It gives the file's kind and offset.
pub fn inspect(name: &str, bytes: &[u8]) -> Option<Inspection> {
    let (kind, base) = FileKind::parse(name)?;
    Some(match kind {
        FileKind::Log => return None,
        FileKind::OffsetIndex => index(bytes, |OffsetEntry { offset, position }| {
            format!("offset: {} position: {position}", base + offset.into())
        }),
        FileKind::TimeIndex => index(bytes, |TimeEntry { timestamp, offset }| {
            format!("timestamp: {timestamp} offset: {}", base + offset.into())
        }),
        FileKind::TxnIndex => {
            whole(transactions(bytes, base), "its entries are cut short or out of order")
        }
        FileKind::Snapshot => whole(producers(bytes), "its version, length or checksum is wrong"),
    })
}

fn index<E: Entry>(bytes: &[u8], show: impl Fn(E) -> String) -> Inspection {
    let lines: Vec<String> = valid_entries(bytes).map(show).collect();
    let end = lines.len() * E::SIZE;
    let is_padding =
        bytes.len().is_multiple_of(E::SIZE) && bytes[end..].iter().all(|byte| *byte == 0);
    let damage =
        (!is_padding).then(|| format!("the entry at byte {end} is cut short or out of order"));
    Inspection { lines, damage }
}

fn whole(lines: Option<Vec<String>>, damage: &str) -> Inspection {
    Inspection {
        damage: lines.is_none().then(|| damage.to_owned()),
        lines: lines.unwrap_or_default(),
    }
}

fn transactions(bytes: &[u8], base: Offset) -> Option<Vec<String>> {
    let lines = aborted::decode(bytes, base)?.into_iter().map(|txn| {
        format!(
            "producerId: {} firstOffset: {} lastOffset: {} lastStableOffset: {}",
            txn.producer_id, txn.first_offset, txn.last_offset, txn.last_stable_offset
        )
    });
    Some(lines.collect())
}

fn producers(bytes: &[u8]) -> Option<Vec<String>> {
    let lines = snapshot::decode(bytes)?.describe().into_iter().map(|producer| {
        format!(
            "producerId: {} producerEpoch: {} coordinatorEpoch: {} currentTxnFirstOffset: {} \
             lastTimestamp: {} lastSequence: {}",
            producer.producer_id,
            producer.epoch,
            producer.coordinator_epoch,
            Offset::to_wire(producer.transaction_start),
            producer.last_timestamp,
            producer.last_sequence
        )
    });
    Some(lines.collect())
}
