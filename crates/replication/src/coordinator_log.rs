//! A partition of an internal topic, as its coordinator uses it while this broker leads it.
//!
//! A coordinator decides under a lock, and cannot wait for a disk there. But it is its partition's
//! only writer, so it knows which offsets a batch will get. The batch joins a queue, which the
//! directory's worker writes out. Nothing is acknowledged until the high watermark has passed it.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_log::{AppendOrigin, Log, LogError, ReadLimit};
use klamm_partition::{RoleId, Until};
use klamm_protocol::records::{InvalidBatch, ValidBatch};
use klamm_protocol::{LeaderEpoch, Offset, TopicPartition};
use parking_lot::Mutex;

use crate::append::write_run;
use crate::error::ReplicaError;
use crate::fetch::records::{Records, locate};
use crate::producer_locks::ProducerGuard;
use crate::replica::Replica;
use crate::write::{Partition, write_of};

const READ_LIMIT: ReadLimit = ReadLimit { max_bytes: 1 << 20, at_least_one_batch: true };
/// With this much waiting for a slow disk, further batches are refused.
const MAX_QUEUED_BYTES: usize = 64 << 20;
/// A write that failed for lack of descriptors is tried again after this.
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// Everything fallible fails with `NotLeaderOrFollower` once the leader epoch is over.
pub struct CoordinatorLog {
    replica: Arc<Replica>,
    epoch: LeaderEpoch,
    role_id: RoleId,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    batches: Vec<ValidBatch>,
    /// They keep the producers of those batches locked until the batches are in the log.
    producers: Vec<ProducerGuard>,
    bytes: usize,
    /// The offset after the last batch that was queued, if any was.
    end_offset: Option<Offset>,
    /// Whether the directory's worker has a write that will take these batches.
    is_write_queued: bool,
    has_failed: bool,
}

impl CoordinatorLog {
    pub(crate) fn new(replica: Arc<Replica>, epoch: LeaderEpoch) -> Arc<Self> {
        let role_id = replica.with_partition(Partition::role_id);
        Arc::new(Self { replica, epoch, role_id, queue: Mutex::default() })
    }

    pub fn partition(&self) -> &TopicPartition {
        self.replica.name()
    }

    pub fn epoch(&self) -> LeaderEpoch {
        self.epoch
    }

    /// The offset that the next batch will get. Before the epoch has begun, and after it is over,
    /// this is past any offset, so that the log is not taken for empty and a wait for it fails.
    pub fn end_offset(&self) -> Offset {
        let queued = self.queue.lock().end_offset;
        queued.or_else(|| self.written_end_offset()).unwrap_or(Offset(i64::MAX))
    }

    pub fn max_batch_size(&self) -> usize {
        self.replica.config().max_message_bytes
    }

    /// Queues a batch, and returns the offset after it. On an error, the batch is not queued.
    /// A batch with a producer needs a [`ProducerReservation`](crate::ProducerReservation).
    pub fn append(self: &Arc<Self>, batch: ValidBatch) -> Result<Offset, ReplicaError> {
        let (config, header) = (self.replica.config(), *batch.header());
        let size = header.size();
        if size > config.max_message_bytes {
            return Err(InvalidBatch::TooLarge { size, max: config.max_message_bytes }.into());
        }
        if size as u64 > config.segment_bytes {
            let (size, max) = (size as u64, config.segment_bytes);
            return Err(LogError::LargerThanSegment { size, max }.into());
        }
        let written_end = self.replica.with_partition(|partition| {
            partition.check_role(self.role_id)?;
            partition.leader(None)?;
            partition.check_append(Until::Committed).map(|_| partition.log().end_offset)
        })?;
        let mut queue = self.queue.lock();
        if queue.has_failed || queue.bytes > MAX_QUEUED_BYTES {
            return Err(ReplicaError::Unwritable);
        }
        let end_offset = queue.end_offset.unwrap_or(written_end) + i64::from(header.record_count());
        queue.end_offset = Some(end_offset);
        queue.bytes += size;
        queue.batches.push(batch);
        if let Some((producer, _)) = header.producer() {
            queue.producers.push(self.replica.producer_locks().extend(producer));
        }
        if !mem::replace(&mut queue.is_write_queued, true) {
            drop(queue);
            self.start_write();
        }
        Ok(end_offset)
    }

    /// Waits for the high watermark to reach `offset`.
    pub async fn committed(&self, offset: Offset) -> Result<(), ReplicaError> {
        match self.replica.wait(self.role_id, Until::Committed, offset) {
            Some(wait) => wait.finish().await.map(drop),
            None => Ok(()),
        }
    }

    /// Batches from `from` or the log's start, committed or not. The last may be cut short.
    pub async fn read(&self, from: Offset) -> Result<Bytes, ReplicaError> {
        let read = self.replica.with_log(|locked| {
            locked.partition().check_role(self.role_id)?;
            let log = &locked.log;
            Ok(log.read(from.max(log.start_offset()), log.end_offset(), READ_LIMIT)?)
        });
        let range = locate(&self.replica, read.await?).await?;
        Records::copy(&range, &self.replica).await
    }

    fn written_end_offset(&self) -> Option<Offset> {
        self.replica.with_partition(|partition| {
            partition.check_role(self.role_id).ok()?;
            partition.leader(None).ok()?;
            Some(partition.log().end_offset)
        })
    }

    /// Has the directory's worker write whatever is in the queue by then.
    fn start_write(self: &Arc<Self>) {
        let (role_id, writer, finisher) = (self.role_id, self.clone(), self.clone());
        self.replica.queue(write_of(
            move |partition| partition.check_role(role_id),
            move |log, ()| writer.write_batches(log),
            move |written| finisher.on_written(written),
        ));
    }

    fn on_written(self: Arc<Self>, written: Result<Vec<ProducerGuard>, ReplicaError>) {
        let written = written.map_err(|error| self.replica.note_error(error));
        let mut queue = self.queue.lock();
        match written {
            Ok(producers) => {
                queue.has_failed = false;
                queue.is_write_queued = !queue.batches.is_empty();
                let has_more = queue.is_write_queued;
                drop((queue, producers));
                if has_more {
                    self.start_write();
                }
            }
            Err(ReplicaError::Log(error)) => {
                // The coordinator has applied these batches, so they stay until the epoch ends.
                if !mem::replace(&mut queue.has_failed, true) {
                    tracing::warn!("Cannot write to {}: {error}. Still trying", self.partition());
                }
                let this = self.clone();
                self.replica.node().supervisor.spawn_job(
                    "retry of a coordinator's write",
                    async move {
                        tokio::time::sleep(RETRY_PAUSE).await;
                        this.start_write();
                    },
                );
            }
            Err(_epoch_is_over) => {
                queue.batches.clear();
                queue.producers.clear();
            }
        }
    }

    /// Blocks. Returns the guards of what it has written, and puts back what it has not.
    fn write_batches(&self, log: &mut Log) -> Result<Vec<ProducerGuard>, ReplicaError> {
        let (mut batches, producers, end_offset) = {
            let mut queue = self.queue.lock();
            queue.bytes = 0;
            (mem::take(&mut queue.batches), mem::take(&mut queue.producers), queue.end_offset)
        };
        let (origin, now) = (AppendOrigin::Coordinator, self.replica.node().clock.now());
        let mut written = 0;
        while written < batches.len() {
            let rest = &mut batches[written..];
            match write_run(log, rest, self.epoch, origin, now, self.replica.traffic()) {
                Ok(run) => written += run.len(),
                Err(error) => {
                    let mut queue = self.queue.lock();
                    queue.batches.splice(..0, batches.drain(written..));
                    queue.producers.extend(producers);
                    return Err(error);
                }
            }
        }
        assert_eq!(Some(log.end_offset()), end_offset, "a coordinator is its log's only writer");
        Ok(producers)
    }
}
