//! A loaded state machine: runs its decisions, appends their records and applies them.

use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::messages::TooLong;
use klamm_protocol::records::{BatchBuilder, Compression, HEADER_SIZE, Marker, ValidBatch};
use klamm_protocol::{Clock, ErrorCode, Offset, ProducerEpoch, ProducerId, Timestamp};
use tokio::time::Instant;

use crate::effects::{Batching, Listener, Written, after};
use crate::record::{RawRecord, StateRecord};
use crate::timers::Timers;
use crate::{Effects, EffectsOf, Origin, StateLog, StateMachine};

/// How soon a timer fires again after the log has refused its records.
const TIMER_RETRY: Duration = Duration::from_millis(500);

/// The most that framing adds to a record's key and value, when timestamps are equal.
const RECORD_OVERHEAD: usize = 23;

pub(crate) struct Active<M: StateMachine> {
    machine: M,
    timers: Timers<M::Timer>,
    log: Arc<dyn StateLog>,
    clock: Arc<dyn Clock>,
    listener: Listener,
    /// The machine reflects every record before this offset, committed or not.
    applied: Offset,
}

impl<M: StateMachine> Active<M> {
    pub(crate) fn new(
        machine: M,
        log: Arc<dyn StateLog>,
        clock: Arc<dyn Clock>,
        listener: Listener,
    ) -> Self {
        Self { machine, timers: Timers::new(), applied: log.end_offset(), log, clock, listener }
    }

    pub(crate) fn machine(&self) -> &M {
        &self.machine
    }

    pub(crate) fn applied(&self) -> Offset {
        self.applied
    }

    pub(crate) fn decide<T>(
        &mut self,
        decision: impl FnOnce(&mut M, &mut EffectsOf<M>) -> T,
    ) -> (T, Written) {
        let (value, outcome) = self.carry_out(decision);
        let written = outcome.map_err(|(code, records)| {
            // Whatever this writes has one chance, so that refusals cannot feed each other.
            drop(self.carry_out(|machine, effects| machine.refused(records, effects)));
            code
        });
        (value, written)
    }

    pub(crate) fn write_marker(
        &mut self,
        producer: ProducerId,
        epoch: ProducerEpoch,
        marker: Marker,
    ) -> Written {
        let batch = ValidBatch::marker(producer, epoch, marker, self.clock.now());
        self.applied = self.log.append(batch)?;
        self.machine.apply_marker(producer, marker.outcome);
        Ok(self.applied)
    }

    /// Fires the earliest timer, if it is due.
    pub(crate) fn fire_timer(&mut self) {
        let Some(timer) = self.timers.pop_due(Instant::now()) else { return };
        let ((), written) =
            self.decide(|machine, effects| machine.timer_fired(timer.clone(), effects));
        if written.is_err() {
            self.timers.schedule_if_absent(timer, after(TIMER_RETRY));
        }
    }

    pub(crate) fn next_wake(&self) -> Option<Instant> {
        self.timers.next_wake()
    }

    fn carry_out<T>(
        &mut self,
        decision: impl FnOnce(&mut M, &mut EffectsOf<M>) -> T,
    ) -> (T, Result<Offset, Refused<M>>) {
        let now = self.clock.now();
        let mut effects = Effects::new(now, &mut self.timers);
        let value = decision(&mut self.machine, &mut effects);
        let Effects { records, batching, replies, events, .. } = effects;
        let mut records = records.into_iter();
        let written = self.write(&mut records, batching, now);
        if written.is_ok() {
            events.into_iter().for_each(&*self.listener);
        }
        replies.into_iter().for_each(|reply| reply(written));
        (value, written.map_err(|code| (code, records.collect())))
    }

    /// Appends and applies records. Those that the log refuses are left in `records`.
    fn write(
        &mut self,
        records: &mut std::vec::IntoIter<M::Record>,
        batching: Batching,
        now: Timestamp,
    ) -> Written {
        while !records.as_slice().is_empty() {
            let batch = next_batch(records.as_slice(), batching, self.log.max_batch_size(), now)
                .map_err(|TooLong| ErrorCode::MessageTooLarge)?;
            let header = batch.header();
            let count = i64::from(header.record_count());
            let transaction = header.producer().map(|(producer, _)| producer);
            self.applied = self.log.append(batch)?;
            for (back, record) in (-count..0).zip(&mut *records) {
                self.machine.apply(record, Origin { offset: self.applied + back, transaction });
            }
        }
        Ok(self.applied)
    }
}

/// Why the log refused some records, and the records.
type Refused<M> = (ErrorCode, Vec<<M as StateMachine>::Record>);

/// Encodes all of `records` or, if they may be split, as many as are sure to fit.
fn next_batch(
    records: &[impl StateRecord],
    batching: Batching,
    max_size: usize,
    now: Timestamp,
) -> Result<ValidBatch, TooLong> {
    let mut batch = BatchBuilder::new(Compression::None, now);
    if let Batching::Transactional(producer, epoch) = batching {
        batch = batch.producer(producer, epoch, 0).transactional();
    }
    let mut raw = RawRecord::default();
    let mut size = HEADER_SIZE;
    for (index, record) in records.iter().enumerate() {
        raw.clear();
        record.encode(&mut raw)?;
        size += raw.size();
        let may_overflow = size + (index + 1) * RECORD_OVERHEAD > max_size;
        if batching == Batching::Split && index > 0 && may_overflow {
            break;
        }
        // Each key repeats a name that the request gave once, so stop before building it all.
        if size > max_size {
            return Err(TooLong);
        }
        let value = (!raw.value.is_empty()).then_some(&*raw.value);
        batch.push_at(now, Some(&raw.key), value, raw.header().as_slice());
    }
    Ok(batch.finish())
}
