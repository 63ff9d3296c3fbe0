//! Whatever compaction is interrupted by, a `read_committed` consumer builds the same table.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use klamm_protocol::records::testing::{NOW, marker};
use klamm_protocol::records::{BatchBuilder, Compression, TxnOutcome, batches};
use klamm_protocol::{Offset, ProducerEpoch, ProducerId, Timestamp};
use proptest::prelude::*;

use super::rig::*;
use crate::error::Result;
use crate::{Compaction, FlushScope, Log};

const KEYS: u8 = 10;
const RETENTION: Duration = Duration::from_secs(60);

/// Each key's value, which is the offset that it was written at.
type Table = BTreeMap<u8, i64>;

#[derive(Clone, Debug)]
enum Step {
    /// Keys, each with whether it gets a value. A producer writes them in its transaction.
    Write {
        producer: Option<i64>,
        records: Vec<(u8, bool)>,
    },
    End {
        producer: i64,
        outcome: TxnOutcome,
    },
    Flush,
    /// Alternates so many times between the log's half of a pass and the job's.
    Compact {
        halves: usize,
        memory: usize,
    },
    DropJob,
    Wait,
    ExpireProducers,
    /// Appends a record that replaces nothing, since it is truncated before it is committed.
    Diverge,
    /// Stands still during a pass, and otherwise finds nothing expired.
    Retention,
    FailAfter(u64),
    Die,
}

fn step() -> impl Strategy<Value = Step> {
    let records = prop::collection::vec((0..KEYS, prop::bool::weighted(0.75)), 1..4);
    let outcome = prop_oneof![Just(TxnOutcome::Abort), Just(TxnOutcome::Commit)];
    prop_oneof![
        24 => (prop::option::weighted(0.4, 0..2i64), records)
            .prop_map(|(producer, records)| Step::Write { producer, records }),
        10 => (0..2i64, outcome).prop_map(|(producer, outcome)| Step::End { producer, outcome }),
        6 => Just(Step::Flush),
        14 => (1..30usize, 0..400usize).prop_map(|(halves, memory)| Step::Compact { halves, memory }),
        1 => Just(Step::DropJob),
        3 => Just(Step::Wait),
        1 => Just(Step::ExpireProducers),
        1 => Just(Step::Diverge),
        1 => Just(Step::Retention),
        1 => Just(Step::Die),
        3 => (0..40u64).prop_map(Step::FailAfter),
    ]
}

/// Reads as Kafka's consumers do: a producer is skipped from an aborted transaction's first offset
/// until its next abort marker. Also counts the records read.
fn consume(log: &Log) -> (Table, usize) {
    let stable = log.last_stable_offset();
    let mut aborted = log.aborted_transactions().within(Offset(0)..stable);
    let (mut table, mut count, mut skipped, bytes) =
        (Table::new(), 0, BTreeSet::new(), log.bytes());
    for batch in
        batches(&bytes).map(Result::unwrap).take_while(|b| b.header().base_offset() < stable)
    {
        batch.check_crc().unwrap();
        let header = batch.header();
        let begun = aborted.extract_if(.., |txn| txn.first_offset <= header.last_offset());
        skipped.extend(begun.map(|txn| Some(txn.producer_id)));
        let producer = header.producer().map(|(id, _)| id);
        if batch.marker().is_some_and(|marker| marker.outcome == TxnOutcome::Abort) {
            skipped.remove(&producer);
        }
        let mut records = batch.records();
        let is_data = !header.is_control() && !skipped.contains(&producer);
        while let Some(record) = records.next().unwrap().filter(|_| is_data) {
            count += 1;
            let key = record.key.unwrap()[0];
            match record.value {
                Some(value) => table.insert(key, i64::from_be_bytes(value.try_into().unwrap())),
                None => table.remove(&key),
            };
        }
    }
    (table, count)
}

#[derive(Clone, Copy)]
enum Written {
    Record { producer: Option<i64>, key: u8, has_value: bool },
    Marker { producer: i64, outcome: TxnOutcome },
}

struct World {
    rig: Rig,
    /// What was written at each offset.
    history: Vec<Written>,
    job: Option<Compaction>,
    is_jobs_turn: bool,
    now: Timestamp,
    rng: Rng,
}

impl World {
    /// The table that the history gives, and the offset of the first undecided record.
    fn expected(&self) -> (Table, usize) {
        let mut table = Table::new();
        for (offset, written) in self.history.iter().enumerate() {
            let Written::Record { producer, key, has_value } = *written else { continue };
            let outcome = self.history[offset..].iter().find_map(|later| match *later {
                Written::Marker { producer: id, outcome } if Some(id) == producer => Some(outcome),
                _ => producer.is_none().then_some(TxnOutcome::Commit),
            });
            match outcome {
                None => return (table, offset),
                Some(TxnOutcome::Abort) => None,
                Some(TxnOutcome::Commit) if has_value => table.insert(key, offset as i64),
                Some(TxnOutcome::Commit) => table.remove(&key),
            };
        }
        (table, self.history.len())
    }

    fn write(
        &mut self,
        log: &mut Log,
        producer: Option<i64>,
        records: &[(u8, bool)],
    ) -> Result<()> {
        let mut builder = BatchBuilder::new(Compression::None, NOW);
        if let Some(id) = producer.map(ProducerId) {
            let known = log.active_producers().into_iter().find(|it| it.producer_id == id);
            // An expired producer does not reuse its sequences.
            let sequence = known.map_or(self.history.len() as i32, |it| it.last_sequence + 1);
            builder = builder.producer(id, ProducerEpoch(0), sequence).transactional();
        }
        for &(key, has_value) in records {
            let value = (self.history.len() as i64).to_be_bytes();
            builder.push(Some(&[key]), has_value.then_some(&value));
            self.history.push(Written::Record { producer, key, has_value });
        }
        log.try_add(builder.finish()).map(drop)
    }

    fn compact(&mut self, log: &mut Log, memory: usize) -> Result<()> {
        let Some(job) = &mut self.job else {
            (self.job, self.is_jobs_turn) =
                (log.begin_compaction(self.now, memory, &mut self.rng), false);
            return Ok(());
        };
        if self.is_jobs_turn {
            job.run()?;
        } else if !log.advance_compaction(job) {
            self.job = None;
        }
        self.is_jobs_turn = !self.is_jobs_turn;
        Ok(())
    }

    fn run(&mut self, log: &mut Log, step: &Step) -> Result<()> {
        match *step {
            Step::Write { producer, ref records } => self.write(log, producer, records)?,
            Step::End { producer, outcome } => {
                self.history.push(Written::Marker { producer, outcome });
                log.try_add(marker(producer, 0, outcome))?;
            }
            Step::Flush => log.flush_now(FlushScope::Sealed)?,
            Step::Compact { halves, memory } => {
                (0..halves).try_for_each(|_| self.compact(log, memory))?;
            }
            Step::DropJob => self.job = None,
            Step::Wait => self.now = self.now + RETENTION,
            Step::ExpireProducers => log.expire_producers(self.now, Duration::ZERO),
            Step::Diverge => {
                let end = log.end_offset();
                self.write(log, None, &[(0, true)])?;
                log.truncate_to(end)?;
                self.history.pop();
            }
            Step::Retention => assert!(log.apply_retention(self.now)?.is_none()),
            Step::FailAfter(changes) => self.rig.disk.fail_after(changes),
            Step::Die => *log = self.come_back(log.recovery_point()),
        }
        Ok(())
    }

    fn come_back(&mut self, durable: Offset) -> Log {
        self.job = None;
        while self.rng.u8(..3) == 0 {
            self.rig.disk.kill();
            self.rig.disk.fail_after(self.rng.u64(..12));
            assert!(self.rig.start_again().err().is_none_or(|error| error.fails_directory()));
        }
        if self.rng.bool() {
            self.rig.disk.crash(&mut self.rng);
        }
        let log = self.rig.start_one();
        assert!(log.end_offset() >= durable, "flushed records are gone");
        assert!(
            self.rig
                .names("/a/t-0")
                .iter()
                .all(|name| !name.contains(".swap") && !name.contains(".cleaned"))
        );
        self.history.truncate(log.end_offset().0 as usize);
        log
    }

    fn check(&self, log: &mut Log) -> usize {
        log.commit();
        let ((table, count), (expected, stable)) = (consume(log), self.expected());
        assert_eq!((table, log.last_stable_offset()), (expected, Offset(stable as i64)));
        count
    }

    /// Decides every transaction, and lets compaction do all that it can.
    fn settle(&mut self, log: &mut Log) {
        for producer in 0..2 {
            self.run(log, &Step::End { producer, outcome: TxnOutcome::Abort }).unwrap();
        }
        log.roll(log.end_offset(), NOW).unwrap();
        log.flush_now(FlushScope::Sealed).unwrap();
        log.commit();
        for _ in 0..2 {
            self.now = self.now + RETENTION;
            while self.job.is_some() || log.compaction_urgency(self.now).is_some() {
                self.compact(log, 200).unwrap();
            }
        }
    }
}

proptest! {
    #![proptest_config(super::seeded(200))]

    #[test]
    fn each_key_keeps_its_last_committed_value_through_crashes(
        steps in prop::collection::vec(step(), 1..150),
        seed: u64,
    ) {
        let rig = Rig::with(|config| {
            (config.cleanup_policy.compact, config.cleanup_policy.delete) = (true, false);
            (config.segment_bytes, config.index_interval_bytes) = (5 * BATCH, BATCH);
            (config.min_cleanable_dirty_ratio, config.delete_retention) = (0.0, RETENTION);
        });
        let mut log = rig.create(0);
        log.partition_dir().sync_name_and_topic_id().unwrap();
        let (history, rng) = (Vec::new(), Rng::with_seed(seed));
        let mut world = World { rig, history, job: None, is_jobs_turn: false, now: NOW, rng };
        for step in steps.iter().chain([&Step::Die]) {
            // A step that diverges flushes its record, and then truncates it.
            let old_end = log.end_offset();
            if let Err(error) = world.run(&mut log, step) {
                assert!(error.fails_directory(), "{error}");
                log = world.come_back(log.recovery_point().min(old_end));
            }
            world.check(&mut log);
        }
        world.settle(&mut log);
        assert_eq!(world.check(&mut log), world.expected().0.len(), "a replaced record is left");
    }
}
