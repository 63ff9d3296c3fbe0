//! Serves Produce: checks a batch for a partition that this broker leads.

use std::sync::Arc;

use bytes::Bytes;
use klamm_blocking::blocking;
use klamm_log::AppendOrigin;
use klamm_protocol::records::{
    InvalidBatch, MAX_DECOMPRESSED_SIZE, ProduceRules, ValidBatch, validate_up_to, validate_within,
};
use klamm_protocol::{Offset, Timestamp};
use tokio::sync::Semaphore;

use crate::replica::Append;
use crate::{Burst, Commit, ReplicaError, Replicas, TopicKey, TxnCheck};

/// More than the batches of clients with usual settings decompress to.
const ORDINARY_EXPANSION: usize = 16 << 20;

/// Which replicas must have a batch before it is acknowledged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Acks {
    Leader,
    /// All that are in sync, which must be at least `min.insync.replicas`.
    All,
}

impl Acks {
    /// With `acks=0` the leader does the same as with 1, and then says nothing.
    pub fn from_wire(acks: i16) -> Result<Self, ReplicaError> {
        match acks {
            0 | 1 => Ok(Self::Leader),
            -1 => Ok(Self::All),
            _ => Err(ReplicaError::InvalidAcks),
        }
    }
}

pub struct Produce {
    pub records: Bytes,
    pub acks: Acks,
    pub accepts_zstd: bool,
    pub check: TxnCheck,
}

pub struct Produced {
    pub base_offset: Offset,
    pub next_offset: Offset,
    pub log_append_time: Option<Timestamp>,
    pub start_offset: Offset,
    /// What the acknowledgement still has to wait for.
    pub commit: Option<Commit>,
    /// Whether the topic's flush settings want the log on disk first.
    pub(crate) must_flush: bool,
}

impl Replicas {
    /// Checks a client's batch, and adds it to `burst`.
    pub async fn produce(
        &self,
        topic: &TopicKey,
        partition: i32,
        produce: Produce,
        burst: &mut Burst,
    ) -> Result<(), ReplicaError> {
        let Produce { records, acks, accepts_zstd, check } = produce;
        let replica = self.get(topic, partition)?;
        if replica.partition().topic.is_internal() {
            return Err(ReplicaError::InternalTopic);
        }
        let rules = replica.produce_rules(accepts_zstd)?;
        let batch = match validate_within(&records, &rules, &mut burst.budget) {
            Some(batch) => batch?,
            None => {
                // A rewritten batch can be far larger than its request, so only one is ever held.
                burst.append_waiting();
                Box::pin(self.validate_heavy(records, rules)).await?
            }
        };
        let (origin, now) = (AppendOrigin::Client, rules.now);
        burst.push(replica, batch, Append { origin, acks, check, epoch: None, now });
        Ok(())
    }

    /// A batch that expands hugely starts again in a queue of its own, where it holds up no
    /// ordinary one, and only one at a time takes that much memory.
    async fn validate_heavy(
        &self,
        records: Bytes,
        rules: ProduceRules,
    ) -> Result<ValidBatch, InvalidBatch> {
        let attempt = |turns: &Arc<Semaphore>, limit| {
            let (turn, records) = (turns.clone().acquire_owned(), records.clone());
            async move {
                // The permit goes with the work, which runs on if the client hangs up.
                let permit = turn.await;
                blocking(move || {
                    let batch = validate_up_to(records, &rules, limit);
                    drop(permit);
                    batch
                })
                .await
            }
        };
        match attempt(&self.heavy_validations, ORDINARY_EXPANSION).await {
            Err(InvalidBatch::ExpandsTooFar) => {
                attempt(&self.huge_validations, MAX_DECOMPRESSED_SIZE).await
            }
            outcome => outcome,
        }
    }
}
