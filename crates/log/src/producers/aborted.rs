//! Aborted transactions, which `read_committed` consumers must skip, and the `.txnindex` file.

use std::ops::Range;

use bytes::{Buf, BufMut};
use klamm_protocol::{Offset, ProducerId};

const VERSION: i16 = 0;
const ENTRY_SIZE: usize = 34;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AbortedTransaction {
    pub producer_id: ProducerId,
    pub first_offset: Offset,
    /// The offset of the marker.
    pub last_offset: Offset,
    /// No transaction that began before this offset was still open after the marker.
    pub last_stable_offset: Offset,
}

/// A log's aborted transactions at one moment, in the order of their markers. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct AbortedTransactions(imbl::Vector<AbortedTransaction>);

impl AbortedTransactions {
    /// Those that overlap `offsets`.
    pub fn within(&self, offsets: Range<Offset>) -> Vec<AbortedTransaction> {
        let mut found = Vec::new();
        for transaction in self.ending_from(offsets.start) {
            if transaction.first_offset < offsets.end {
                found.push(transaction);
            }
            if transaction.last_stable_offset >= offsets.end {
                break;
            }
        }
        found
    }

    fn ending_from(&self, offset: Offset) -> impl Iterator<Item = AbortedTransaction> {
        (self.count_before(offset)..self.0.len()).map(|index| self.0[index])
    }

    fn count_before(&self, offset: Offset) -> usize {
        let (Ok(count) | Err(count)) = self.0.binary_search_by_key(&offset, |txn| txn.last_offset);
        count
    }

    pub(crate) fn push(&mut self, transaction: AbortedTransaction) {
        self.0.push_back(transaction);
    }

    pub(crate) fn remove_before(&mut self, offset: Offset) {
        self.0 = self.0.skip(self.count_before(offset));
    }

    /// Puts `kept` in the place of the transactions whose markers are in `offsets`.
    pub(crate) fn replace(&mut self, offsets: Range<Offset>, kept: Self) {
        let later = self.0.split_off(self.count_before(offsets.end));
        self.0.truncate(self.count_before(offsets.start));
        self.0.append(kept.0);
        self.0.append(later);
    }

    /// The index of a segment: the transactions whose markers are in `offsets`.
    pub(crate) fn encode(&self, offsets: Range<Offset>) -> Vec<u8> {
        let mut bytes = Vec::new();
        for txn in self.ending_from(offsets.start).take_while(|txn| txn.last_offset < offsets.end) {
            bytes.put_i16(VERSION);
            bytes.put_i64(txn.producer_id.0);
            bytes.put_i64(txn.first_offset.0);
            bytes.put_i64(txn.last_offset.0);
            bytes.put_i64(txn.last_stable_offset.0);
        }
        bytes
    }
}

/// The entries of the index of the segment at `base`, or `None` if it is damaged.
pub(crate) fn decode(bytes: &[u8], base: Offset) -> Option<Vec<AbortedTransaction>> {
    let (entries, []) = bytes.as_chunks::<ENTRY_SIZE>() else { return None };
    let decode = |entry: &[u8; ENTRY_SIZE]| {
        let mut entry = &entry[..];
        (entry.get_i16() == VERSION).then(|| AbortedTransaction {
            producer_id: ProducerId(entry.get_i64()),
            first_offset: Offset(entry.get_i64()),
            last_offset: Offset(entry.get_i64()),
            last_stable_offset: Offset(entry.get_i64()),
        })
    };
    let is_valid =
        |txn: &AbortedTransaction| txn.last_offset >= base && txn.first_offset < txn.last_offset;
    let all: Vec<_> = entries.iter().map(|e| decode(e).filter(is_valid)).collect::<Option<_>>()?;
    all.is_sorted_by(|a, b| a.last_offset < b.last_offset).then_some(all)
}
