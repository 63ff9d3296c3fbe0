//! Random operations, crashes and disk failures, checked against a list of batches.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use klamm_protocol::records::testing::{self, NOW};
use klamm_protocol::records::{Batch, BatchHeader, TxnOutcome, ValidBatch};
use klamm_protocol::{Incarnation, LeaderEpoch, Offset, Timestamp, TopicPartition};
use proptest::prelude::*;

use super::rig::*;
use crate::Removal;
use crate::error::Result;
use crate::{AppendOrigin, Deletion, Flush, FlushScope, Flushed, Log, LogCheckpoint, Recycle};

#[derive(Clone, Debug)]
enum Step {
    Produce {
        count: usize,
        time: i64,
    },
    Follow {
        gap: i64,
    },
    Transact {
        producer: i64,
    },
    End {
        producer: i64,
        outcome: TxnOutcome,
    },
    NewEpoch,
    Commit {
        behind: i64,
    },
    BeginFlush(FlushScope),
    BeginCheckpoint,
    BeginRetention,
    /// Takes one of the jobs that have begun a step further.
    Work(usize),
    Settle,
    /// Makes the syncs that the appends so far need, as a broker does before it answers.
    Acknowledge,
    /// Changes between syncing every write and acknowledging from the page cache.
    ChangeSettings,
    DeleteRecords {
        behind: i64,
    },
    Truncate {
        behind: i64,
    },
    RestartAt {
        ahead: i64,
    },
    Recreate,
    /// Dooms the process to die after so many more changes to the disk.
    FailAfter(u64),
    Stop,
    Die,
}

fn step() -> impl Strategy<Value = Step> {
    let outcome = prop_oneof![Just(TxnOutcome::Abort), Just(TxnOutcome::Commit)];
    prop_oneof![
        16 => (1..4usize, 1..1000i64).prop_map(|(count, time)| Step::Produce { count, time }),
        3 => (0..3i64).prop_map(|gap| Step::Follow { gap }),
        12 => (0..3i64).prop_map(|producer| Step::Transact { producer }),
        8 => (0..3i64, outcome).prop_map(|(producer, outcome)| Step::End { producer, outcome }),
        3 => Just(Step::NewEpoch),
        5 => (0..4i64).prop_map(|behind| Step::Commit { behind }),
        5 => prop_oneof![Just(FlushScope::Sealed), Just(FlushScope::Everything)]
            .prop_map(Step::BeginFlush),
        3 => Just(Step::BeginCheckpoint),
        3 => Just(Step::BeginRetention),
        14 => (0..8usize).prop_map(Step::Work),
        2 => Just(Step::Settle),
        16 => Just(Step::Acknowledge),
        1 => Just(Step::ChangeSettings),
        1 => (0..12i64).prop_map(|behind| Step::DeleteRecords { behind }),
        3 => (0..12i64).prop_map(|behind| Step::Truncate { behind }),
        1 => prop_oneof![(-9..9i64).prop_map(|ahead| Step::RestartAt { ahead }), Just(Step::Recreate)],
        4 => (0..25u64).prop_map(Step::FailAfter),
        3 => Just(Step::Stop),
        2 => Just(Step::Die),
    ]
}

enum Job {
    Flush(Flush),
    Flushed(Flushed),
    Checkpoint(LogCheckpoint),
    Deletion(Deletion),
    Recycle(Recycle),
}

/// What the log should hold.
#[derive(Default)]
struct Model {
    /// Every batch since the log was last emptied, expired ones too.
    batches: Vec<Vec<u8>>,
    /// The records below this must survive a power cut.
    durable: i64,
    /// The greatest start offset so far. A crash may undo a move of the start.
    start: i64,
}

#[derive(Debug, Default, PartialEq)]
struct Transactions {
    /// The last sequence, and the start of the open transaction.
    producers: BTreeMap<i64, (i32, Option<i64>)>,
    /// Producer, first offset and marker.
    aborted: Vec<(i64, i64, i64)>,
}

fn header(batch: &[u8]) -> BatchHeader {
    BatchHeader::parse(batch).unwrap()
}

impl Model {
    fn cut(&mut self, end: Offset) {
        self.batches.retain(|batch| header(batch).last_offset() < end);
        self.durable = self.durable.min(end.0);
        self.start = self.start.min(end.0);
    }

    fn transactions(&self) -> Transactions {
        let mut all = Transactions::default();
        for batch in self.batches.iter().map(|batch| Batch::parse(batch).unwrap()) {
            let (header, offset) = (batch.header(), batch.header().base_offset().0);
            let Some((id, _)) = header.producer() else { continue };
            let (sequence, open) = all.producers.entry(id.0).or_insert((-1, None));
            match batch.marker() {
                None => (*sequence, *open) = (header.last_sequence(), open.or(Some(offset))),
                Some(marker) => {
                    let first = open.take().filter(|_| marker.outcome == TxnOutcome::Abort);
                    all.aborted.extend(first.map(|first| (id.0, first, offset)));
                }
            }
        }
        all
    }

    fn check(&self, log: &Log, target: Timestamp) {
        let (start, end) = (log.start_offset(), log.end_offset());
        let visible = || self.batches.iter().filter(|batch| header(batch).last_offset() >= start);
        assert_eq!(log.bytes(), visible().flatten().copied().collect::<Vec<_>>());
        assert!([start, log.last_stable_offset(), log.high_watermark(), end].is_sorted());
        for header in
            visible().map(|batch| header(batch)).filter(|h| h.base_offset().0 >= self.start)
        {
            assert_eq!(log.epoch_at(header.base_offset()), header.leader_epoch());
        }
        let first = visible().map(|batch| header(batch)).find(|h| h.max_timestamp() >= target);
        let found = log.search_time(target).run().unwrap().map(|found| found.offset);
        assert_eq!(found, first.map(|header| header.base_offset().max(start)));

        let mut expected = self.transactions();
        expected.aborted.retain(|txn| txn.2 >= start.0);
        let producers = log.active_producers().into_iter().map(|producer| {
            let open = producer.transaction_start.map(|offset| offset.0);
            (producer.producer_id.0, (producer.last_sequence, open))
        });
        let aborted = log.aborted_transactions().within(start..end).into_iter();
        let aborted = aborted.map(|txn| (txn.producer_id.0, txn.first_offset.0, txn.last_offset.0));
        assert_eq!(
            Transactions { producers: producers.collect(), aborted: aborted.collect() },
            expected
        );
    }
}

struct World {
    rig: Rig,
    model: Model,
    jobs: Vec<Job>,
    epoch: LeaderEpoch,
    topic: u8,
    rng: Rng,
}

impl World {
    fn create(&mut self) -> Result<Log> {
        (self.model, self.topic) = (Model::default(), self.topic + 1);
        let config = self.rig.config.clone();
        self.rig.create_named(TopicPartition::new("t", 0), topic_id(self.topic), config, NOW)
    }

    fn append(&mut self, log: &mut Log, batch: ValidBatch) -> Result<()> {
        self.model.batches.push(testing::stored(batch.clone(), log.end_offset().0, self.epoch.0));
        let is_marker = batch.header().is_control();
        let origin = if is_marker { AppendOrigin::Coordinator } else { AppendOrigin::Client };
        log.append_as_leader(&mut [batch], self.epoch, origin, NOW).map(drop)
    }

    fn work(&mut self, log: &mut Log, job: Job) -> Result<()> {
        match job {
            Job::Flush(flush) => self.jobs.push(Job::Flushed(flush.run()?)),
            Job::Flushed(done) => log.finish_flush(done),
            Job::Checkpoint(checkpoint) => self.rig.save(checkpoint)?,
            Job::Deletion(deletion) => deletion.run()?,
            Job::Recycle(recycle) => recycle.run()?,
        }
        Ok(())
    }

    fn truncate(&mut self, log: &mut Log, target: Offset) -> Result<()> {
        let survivors = self.model.batches.iter().map(|batch| header(batch).next_offset());
        let kept = survivors.filter(|end| *end <= target).max().unwrap_or(Offset(0));
        self.model.durable = self.model.durable.min(kept.0);
        self.epoch.0 += 1;
        log.truncate_to(target)?;
        assert!((kept..=target).contains(&log.end_offset()));
        self.model.cut(log.end_offset());
        Ok(())
    }

    fn acknowledge(&mut self, log: &mut Log) -> Result<()> {
        let need = log.take_sync_need(NOW);
        if need.flush {
            log.flush_now(FlushScope::Everything)?;
        }
        if need.journal {
            self.jobs.extend(self.rig.dirs.sync_journal(log.dir())?.map(Job::Recycle));
        }
        if log.config().syncs_every_write() {
            self.model.durable = log.end_offset().0;
        }
        Ok(())
    }

    fn run(&mut self, mut log: Log, step: &Step) -> Result<Log> {
        let end = log.end_offset();
        match *step {
            Step::Produce { count, time } => {
                self.append(&mut log, testing::batch_at(Timestamp(time), &vec!["abc"; count]))?;
            }
            Step::Follow { gap } => {
                let batch = |offset| testing::stored(testing::batch(&["f"]), offset, self.epoch.0);
                let batches = [end.0 + gap, end.0 + 2 * gap + 1].map(batch);
                self.model.batches.extend(batches.clone());
                log.append_as_follower(&batches.concat(), self.epoch, NOW)?;
            }
            Step::Transact { producer } => {
                let next =
                    self.model.transactions().producers.get(&producer).map_or(0, |p| p.0 + 1);
                self.append(&mut log, testing::transactional(producer, 0, next, &["t"]))?;
            }
            Step::End { producer, outcome } => {
                self.append(&mut log, testing::marker(producer, 0, outcome))?;
            }
            Step::NewEpoch => {
                self.epoch.0 += 1;
                log.begin_epoch(self.epoch);
            }
            Step::Commit { behind } => {
                self.acknowledge(&mut log)?;
                log.set_high_watermark(end + -behind);
            }
            Step::BeginFlush(scope) => self.jobs.extend(log.begin_flush(scope).map(Job::Flush)),
            Step::BeginCheckpoint => self.jobs.push(Job::Checkpoint(log.checkpoint())),
            Step::BeginRetention => self.jobs.extend(log.apply_retention(NOW)?.map(Job::Deletion)),
            Step::Work(index) if !self.jobs.is_empty() => {
                let job = self.jobs.remove(index % self.jobs.len());
                self.work(&mut log, job)?;
            }
            Step::Work(_) => {}
            Step::Settle => {
                log.flush_now(FlushScope::Everything)?;
                self.rig.save(log.checkpoint())?;
            }
            Step::Acknowledge => self.acknowledge(&mut log)?,
            Step::ChangeSettings => {
                let flush_messages = if log.config().syncs_every_write() { i64::MAX } else { 1 };
                Arc::make_mut(&mut self.rig.config).flush_messages = flush_messages;
                log.set_config(self.rig.config.clone());
            }
            Step::DeleteRecords { behind } => log.advance_start_offset(end + -behind),
            Step::Truncate { behind } => {
                self.truncate(&mut log, (end + -behind).max(Offset(self.model.start)))?;
            }
            Step::RestartAt { ahead } => {
                self.model = Model::default();
                log.restart_at((end + ahead).max(Offset(0)))?;
            }
            Step::Recreate => {
                self.rig.dirs.remove_one(log, Removal::Delete)?;
                log = self.create()?;
            }
            Step::FailAfter(changes) => self.rig.disk.fail_after(changes),
            Step::Stop => {
                log.close()?;
                self.rig.dirs.mark_clean_stop(None)?;
                self.model.durable = end.0;
                return Ok(self.come_back(step));
            }
            Step::Die => return Ok(self.come_back(step)),
        }
        Ok(log)
    }

    /// Kills the process or cuts the power, perhaps again during recovery, and loads the log.
    fn come_back(&mut self, after: &Step) -> Log {
        self.jobs.clear();
        let mut logs = loop {
            if self.rng.bool() {
                self.rig.disk.kill()
            } else {
                self.rig.disk.crash(&mut self.rng)
            }
            if self.rng.u8(..4) > 0 {
                break self.rig.start_again().unwrap();
            }
            self.rig.disk.fail_after(self.rng.u64(..8));
            let error = self.rig.start_again().err();
            assert!(error.as_ref().is_none_or(|error| error.fails_directory()), "{error:?}");
        };
        self.rig.dirs.begin_run(Incarnation(7));
        // After these two, the log may hold any part of what was being thrown away.
        let was_discarding = matches!(after, Step::Recreate | Step::RestartAt { .. });
        let Some(log) = logs.pop_if(|log| !was_discarding && log.topic_id().is_some()) else {
            assert!(was_discarding || self.model.durable == 0, "a flushed log is gone");
            self.rig.delete_all(logs).unwrap();
            return self.create().unwrap();
        };
        assert!(log.end_offset().0 >= self.model.durable, "flushed records are gone");
        assert!(log.start_offset().0 <= self.model.start, "records are hidden");
        assert_eq!(log.topic_id(), Some(topic_id(self.topic)));
        self.model.cut(log.end_offset());
        if log.size() == 0 && log.active_producers().is_empty() {
            // It may have been restarted at a start offset that outlived its records.
            self.model.batches.clear();
        }
        log
    }
}

proptest! {
    #![proptest_config(super::seeded(300))]

    #[test]
    fn a_log_keeps_a_prefix_that_holds_all_it_synced(
        steps in prop::collection::vec(step(), 1..150),
        seed: u64,
    ) {
        let rig = Rig::with(|config| {
            (config.segment_bytes, config.index_interval_bytes) = (5 * BATCH, BATCH);
            (config.retention, config.retention_bytes) = (None, Some(12 * BATCH));
            config.segment = std::time::Duration::MAX / 2;
        });
        let (model, rng) = (Model::default(), Rng::with_seed(seed));
        let mut world = World { rig, model, jobs: Vec::new(), epoch: LeaderEpoch(0), topic: 0, rng };
        world.rig.dirs.begin_run(Incarnation(7));
        let mut log = world.create().unwrap();
        for step in &steps {
            log = world.run(log, step).unwrap_or_else(|error| {
                assert!(error.fails_directory(), "{error}");
                world.come_back(step)
            });
            world.model.start = world.model.start.max(log.start_offset().0);
            world.model.durable = world.model.durable.max(log.recovery_point().0);
            world.model.check(&log, Timestamp(world.rng.i64(0..1100)));
        }
    }
}
