//! Decides what compaction keeps of each batch. No I/O happens here.
//!
//! It sees the dirty batches once to learn their keys, and then every batch from the log's start.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use klamm_protocol::records::{Batch, BatchHeader, InvalidBatch, Record, Retained};
use klamm_protocol::{Offset, ProducerEpoch, ProducerId, Timestamp};

use super::key_map::KeyMap;
use crate::producers::{AbortedTransaction, AbortedTransactions, Producers};

/// What a replica that reads the compacted log needs in order to know an active producer.
enum LastTrace {
    DataEndingAt(Offset),
    MarkersOf(ProducerEpoch),
}

pub(super) struct Filter {
    keys: KeyMap,
    /// The offsets whose keys are in the map. Nothing from its end on may be removed.
    pub(super) mapped: Range<Offset>,
    /// The end of the last batch, whose header stays so that readers can pass the gap before it.
    final_offset: Offset,
    now: Timestamp,
    /// When a tombstone or marker may go, if it is first found to have done its work now.
    horizon: Timestamp,
    /// The earliest time at which another pass could remove a tombstone or marker.
    pub(super) next_horizon: Option<Timestamp>,
    traces: BTreeMap<ProducerId, LastTrace>,
    all_aborted: AbortedTransactions,
    /// Those that overlap the segment being read, by producer and marker.
    aborted: BTreeMap<(ProducerId, Offset), AbortedTransaction>,
    /// The producers whose current transaction has a batch that was kept.
    in_transaction: BTreeSet<ProducerId>,
}

pub(super) struct Verdict {
    pub(super) retained: Retained,
    /// The transaction that this batch aborts, if readers still have batches of it to skip.
    pub(super) aborted: Option<AbortedTransaction>,
}

impl Filter {
    pub(super) fn new(
        keys: KeyMap,
        dirty: Range<Offset>,
        final_offset: Offset,
        (now, horizon): (Timestamp, Timestamp),
        producers: &Producers,
        all_aborted: AbortedTransactions,
    ) -> Self {
        let traces = producers.iter().map(|(id, producer)| match producer.batches.back() {
            Some(batch) => (*id, LastTrace::DataEndingAt(batch.last_offset)),
            None => (*id, LastTrace::MarkersOf(producer.epoch)),
        });
        Self {
            keys,
            mapped: dirty,
            final_offset,
            now,
            horizon,
            next_horizon: None,
            traces: traces.collect(),
            all_aborted,
            aborted: BTreeMap::new(),
            in_transaction: BTreeSet::new(),
        }
    }

    pub(super) fn enter_segment(&mut self, offsets: Range<Offset>) {
        let aborted = self.all_aborted.within(offsets).into_iter();
        self.aborted = aborted.map(|txn| ((txn.producer_id, txn.last_offset), txn)).collect();
    }

    /// Learns a batch's keys. If the map fills up, ends the mapped range there and returns false.
    pub(super) fn learn(&mut self, batch: Batch<'_>) -> Result<bool, InvalidBatch> {
        if batch.header().is_control() || self.aborted_in(batch.header()).is_some() {
            return Ok(true);
        }
        let mut records = batch.records();
        while let Some(record) = records.next()? {
            if let Some(key) = record.key.filter(|_| record.offset >= self.mapped.start)
                && !self.keys.insert(key, record.offset)
            {
                self.mapped.end = record.offset;
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn judge(&mut self, batch: Batch<'_>) -> Result<Verdict, InvalidBatch> {
        let header = batch.header();
        let aborted = self.aborted_in(header);
        if header.base_offset() >= self.mapped.end {
            let aborted = aborted.filter(|_| header.is_control());
            return Ok(Verdict { retained: Retained::Unchanged, aborted });
        }
        if header.is_control() {
            return self.judge_control(batch, aborted);
        }
        let retained = match aborted {
            Some(_) => Retained::Nothing,
            None => {
                let is_all_mapped = header.next_offset() <= self.mapped.end;
                let is_wanted = |record: &Record<'_>| self.is_wanted(header, record);
                batch.retain(is_all_mapped.then_some(self.horizon), is_wanted)?
            }
        };
        let retained = self.finish(batch, retained);
        if header.is_transactional() && retained != Retained::Nothing {
            self.in_transaction.extend(header.producer().map(|(id, _)| id));
        }
        Ok(Verdict { retained, aborted: None })
    }

    /// A marker stays while its transaction has a batch, and for the delete retention after that.
    fn judge_control(
        &mut self,
        batch: Batch<'_>,
        aborted: Option<AbortedTransaction>,
    ) -> Result<Verdict, InvalidBatch> {
        let header = batch.header();
        let is_needed = match header.producer().filter(|_| batch.marker().is_some()) {
            Some((id, _)) => self.in_transaction.remove(&id),
            None => header.record_count() > 0,
        };
        if is_needed {
            return Ok(Verdict { retained: Retained::Unchanged, aborted });
        }
        let retained = batch.retain(Some(self.horizon), |_| !self.has_expired(header))?;
        Ok(Verdict { retained: self.finish(batch, retained), aborted: None })
    }

    fn is_wanted(&self, header: &BatchHeader, record: &Record<'_>) -> bool {
        let is_latest = |key| self.keys.latest(key).is_none_or(|latest| record.offset >= latest);
        record.offset >= self.mapped.end
            || record.key.is_some_and(is_latest)
                && (record.value.is_some() || !self.has_expired(header))
    }

    fn has_expired(&self, header: &BatchHeader) -> bool {
        header.delete_horizon().is_some_and(|horizon| horizon <= self.now)
    }

    /// Keeps a header that is still needed, and notes when the batch is worth another look.
    fn finish(&mut self, batch: Batch<'_>, retained: Retained) -> Retained {
        let header = batch.header();
        let horizon = match &retained {
            Retained::Nothing if !self.needs_header(header) => return retained,
            Retained::Nothing if header.record_count() == 0 => return Retained::Unchanged,
            Retained::Nothing => return Retained::Rewritten(batch.emptied()),
            _ if self.has_expired(header) => None,
            Retained::Unchanged => header.delete_horizon(),
            Retained::Rewritten(rewritten) => rewritten.header().delete_horizon(),
        };
        self.next_horizon = self.next_horizon.into_iter().chain(horizon).min();
        retained
    }

    fn needs_header(&self, header: &BatchHeader) -> bool {
        let is_trace = |(id, epoch)| match self.traces.get(&id) {
            Some(LastTrace::DataEndingAt(offset)) => header.last_offset() == *offset,
            Some(LastTrace::MarkersOf(last_epoch)) => header.is_control() && epoch == *last_epoch,
            None => false,
        };
        header.next_offset() == self.final_offset || header.producer().is_some_and(is_trace)
    }

    /// The aborted transaction that a batch belongs to, or ends.
    fn aborted_in(&self, header: &BatchHeader) -> Option<AbortedTransaction> {
        let (id, _) = header.producer().filter(|_| header.is_transactional())?;
        let (_, txn) = self.aborted.range((id, header.last_offset())..).next()?;
        (txn.producer_id == id && txn.first_offset <= header.last_offset()).then_some(*txn)
    }
}
