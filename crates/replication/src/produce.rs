//! Serves Produce: checks clients' batches, and hands them to the directories' workers together.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use klamm_blocking::blocking;
use klamm_log::{AppendOrigin, DirId};
use klamm_protocol::Timestamp;
use klamm_protocol::records::{
    Budget, InvalidBatch, MAX_DECOMPRESSED_SIZE, ProduceRules, ValidBatch, validate_up_to,
    validate_within,
};
use tokio::sync::Semaphore;

use crate::append::{Acks, Append, Produced, TxnCheck};
use crate::error::ReplicaError;
use crate::key::PartitionId;
use crate::replica::Replica;

/// More than the batches of clients with usual settings decompress to.
const ORDINARY_EXPANSION: usize = 16 << 20;
/// How many batches may be decompressed off the reactor at once, each into memory of its own.
const HEAVY_VALIDATIONS: usize = 2;
/// How many partitions back a burst looks for earlier batches that a new one can share a write with.
const LOOK_BACK: usize = 32;

/// One partition's part of a Produce request.
pub struct Produce {
    pub records: Bytes,
    pub acks: Acks,
    pub accepts_zstd: bool,
    pub check: TxnCheck,
}

/// With a tag for each of its batches.
type TaggedAppend<Tag> = (Append, Vec<Tag>);
type Outcome = Result<Produced, ReplicaError>;

/// Batches that arrived together on one connection, each with a `Tag` that the caller knows it by.
/// Those of one partition share a write, and those of one directory a job of its worker.
///
/// Dropping it forgets the batches that still wait, of which no client has been told anything.
pub struct Burst<Tag> {
    /// How much more checking the reactor may do for this burst.
    budget: Budget,
    waiting: Vec<TaggedAppend<Tag>>,
    outcomes: Vec<(Tag, Outcome)>,
    /// The partitions in which a batch with `acks=0` has failed. They take no more of this burst.
    failed: BTreeSet<PartitionId>,
}

impl<Tag> Default for Burst<Tag> {
    fn default() -> Self {
        let (waiting, outcomes, failed) = Default::default();
        Self { budget: Budget::REACTOR, waiting, outcomes, failed }
    }
}

impl<Tag: Send + 'static> Burst<Tag> {
    /// Appends what still waits, and gives every batch's outcome.
    pub async fn finish(mut self) -> Vec<(Tag, Outcome)> {
        self.append_waiting().await;
        self.outcomes
    }

    fn push(&mut self, replica: Arc<Replica>, batch: Checked, tag: Tag) {
        let Checked { batch, acks, check, now } = batch;
        let mut recent = self.waiting.iter_mut().rev().take(LOOK_BACK);
        match recent.find(|(append, _)| Arc::ptr_eq(&append.replica, &replica)) {
            Some((append, tags)) if append.acks == acks => {
                append.batches.push(batch);
                append.checks.push(check);
                tags.push(tag);
            }
            _ => {
                let (origin, batches, checks) = (AppendOrigin::Client, vec![batch], vec![check]);
                let append = Append { replica, origin, acks, now, batches, checks };
                self.waiting.push((append, vec![tag]));
            }
        }
    }

    async fn append_waiting(&mut self) {
        let mut jobs = Vec::new();
        for (dir, appends) in self.take_by_directory() {
            let replica = appends[0].0.replica.clone();
            let job = append_all(appends, self.failed.clone());
            jobs.push(replica.directories().worker(dir).run(job));
        }
        for job in jobs {
            let (outcomes, failed) = job.await;
            self.failed.extend(failed);
            if self.outcomes.is_empty() {
                self.outcomes = outcomes;
            } else {
                self.outcomes.extend(outcomes);
            }
        }
    }

    /// Each partition's batches keep their order, even if its log is moving to another directory.
    fn take_by_directory(&mut self) -> Vec<(DirId, Vec<TaggedAppend<Tag>>)> {
        self.waiting.sort_by_key(|(append, _)| append.replica.id());
        let mut by_directory: Vec<(DirId, Vec<_>)> = Vec::new();
        let mut last = None;
        for (append, tags) in self.waiting.drain(..) {
            let dir = match last {
                Some((id, dir)) if id == append.replica.id() => dir,
                _ => append.replica.dir(),
            };
            last = Some((append.replica.id(), dir));
            match by_directory.iter_mut().find(|(other, _)| *other == dir) {
                Some((_, appends)) => appends.push((append, tags)),
                None => by_directory.push((dir, vec![(append, tags)])),
            }
        }
        by_directory
    }
}

/// The job of one directory's worker. Returns the outcomes, and [`Burst::failed`].
async fn append_all<Tag>(
    appends: Vec<TaggedAppend<Tag>>,
    mut failed: BTreeSet<PartitionId>,
) -> (Vec<(Tag, Outcome)>, BTreeSet<PartitionId>) {
    let mut outcomes = Vec::with_capacity(appends.iter().map(|(_, tags)| tags.len()).sum());
    for (append, tags) in appends {
        let (partition, acks, mut tags) = (append.replica.id(), append.acks, tags.into_iter());
        if failed.contains(&partition) {
            outcomes.extend(tags.map(|tag| (tag, Err(ReplicaError::AfterFailure))));
            continue;
        }
        append
            .run(|outcome| outcomes.push((tags.next().expect("a batch has a tag"), outcome)))
            .await;
        if acks == Acks::None && outcomes.last().is_some_and(|(_, outcome)| outcome.is_err()) {
            failed.insert(partition);
        }
    }
    (outcomes, failed)
}

struct Checked {
    batch: ValidBatch,
    acks: Acks,
    check: TxnCheck,
    now: Timestamp,
}

/// Checks clients' batches, on the reactor if that is quick and otherwise on other threads.
pub(crate) struct Validator {
    heavy: Arc<Semaphore>,
    huge: Arc<Semaphore>,
}

impl Validator {
    pub(crate) fn new() -> Self {
        Self {
            heavy: Arc::new(Semaphore::new(HEAVY_VALIDATIONS)),
            huge: Arc::new(Semaphore::new(1)),
        }
    }

    /// Checks a batch against its topic's settings, and adds it to `burst`.
    pub(crate) async fn add<Tag: Send + 'static>(
        &self,
        replica: Arc<Replica>,
        produce: Produce,
        burst: &mut Burst<Tag>,
        tag: Tag,
    ) -> Result<(), ReplicaError> {
        let Produce { records, acks, accepts_zstd, check } = produce;
        if replica.name().topic.is_internal() {
            return Err(ReplicaError::InternalTopic);
        }
        if !replica.role().is_leader() {
            return Err(ReplicaError::NotLeaderOrFollower);
        }
        let rules = rules_of(&replica, accepts_zstd);
        let batch = match validate_within(&records, &rules, &mut burst.budget) {
            Some(batch) => batch?,
            None => {
                // A rewritten batch can be far larger than its request, so only one is ever held.
                Box::pin(burst.append_waiting()).await;
                Box::pin(self.validate_heavy(records, rules)).await?
            }
        };
        burst.push(replica, Checked { batch, acks, check, now: rules.now }, tag);
        Ok(())
    }

    /// A batch that expands hugely starts again in a queue of its own, where it holds up no
    /// ordinary one, and only one at a time takes that much memory.
    async fn validate_heavy(
        &self,
        records: Bytes,
        rules: ProduceRules,
    ) -> Result<ValidBatch, InvalidBatch> {
        match validate_off_reactor(&self.heavy, records.clone(), rules, ORDINARY_EXPANSION).await {
            Err(InvalidBatch::ExpandsTooFar) => {
                validate_off_reactor(&self.huge, records, rules, MAX_DECOMPRESSED_SIZE).await
            }
            outcome => outcome,
        }
    }
}

async fn validate_off_reactor(
    permits: &Arc<Semaphore>,
    records: Bytes,
    rules: ProduceRules,
    max_size: usize,
) -> Result<ValidBatch, InvalidBatch> {
    // The permit goes with the work, which runs on if the client hangs up.
    let permit = permits.clone().acquire_owned().await;
    let validated = blocking(move || {
        let _permit = permit;
        validate_up_to(records, &rules, max_size)
    });
    validated.await
}

fn rules_of(replica: &Replica, accepts_zstd: bool) -> ProduceRules {
    let config = replica.config();
    ProduceRules {
        max_message_bytes: config.max_message_bytes,
        compression: config.compression_type,
        level: config.compression_level(),
        accepts_zstd,
        timestamp_type: config.message_timestamp_type,
        timestamp_before_max: config.message_timestamp_before_max,
        timestamp_after_max: config.message_timestamp_after_max,
        requires_key: config.cleanup_policy.compact,
        now: replica.node().clock.now(),
    }
}
