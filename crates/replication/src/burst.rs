//! Batches that arrived together, so that those of one partition can share a write.

use std::sync::Arc;

use klamm_protocol::records::{Budget, ValidBatch};

use crate::replica::Append;
use crate::{Produced, Replica, ReplicaError};

type Outcome = Result<Produced, ReplicaError>;

/// Dropping it forgets the batches that still wait, of which no client has been told anything.
pub struct Burst {
    pub(crate) budget: Budget,
    waiting: Vec<(Entry, ValidBatch)>,
    appended: Vec<(Entry, Outcome)>,
}

struct Entry {
    arrival: usize,
    replica: Arc<Replica>,
    terms: Append,
}

impl Default for Burst {
    fn default() -> Self {
        Self { budget: Budget::REACTOR, waiting: Vec::new(), appended: Vec::new() }
    }
}

impl Burst {
    pub(crate) fn push(&mut self, replica: Arc<Replica>, batch: ValidBatch, terms: Append) {
        let arrival = self.waiting.len() + self.appended.len();
        self.waiting.push((Entry { arrival, replica, terms }, batch));
    }

    /// Each partition's batches keep their order.
    pub(crate) fn append_waiting(&mut self) {
        self.waiting
            .sort_by_key(|(it, _)| (it.replica.topic_id(), it.replica.partition().partition));
        let (entries, mut batches): (Vec<_>, Vec<_>) = self.waiting.drain(..).unzip();
        let mut outcomes = Vec::with_capacity(entries.len());
        for alike in entries.chunk_by(Entry::is_like) {
            let end = outcomes.len() + alike.len();
            while outcomes.len() < end {
                let Entry { replica, terms, .. } = &entries[outcomes.len()];
                match replica.append_run(&mut batches[outcomes.len()..end], terms) {
                    Ok(run) => outcomes.extend(run.into_iter().map(Ok)),
                    Err(error) => outcomes.push(Err(error)),
                }
            }
        }
        self.appended.extend(entries.into_iter().zip(outcomes));
    }

    /// Appends what still waits, and gives every batch's outcome in the order of arrival.
    pub async fn finish(mut self) -> impl Iterator<Item = Outcome> {
        self.append_waiting();
        for (entry, outcome) in &mut self.appended {
            if outcome.as_ref().is_ok_and(|produced| produced.must_flush)
                && let Err(error) = entry.replica.flush_everything().await
            {
                *outcome = Err(error);
            }
        }
        self.appended.sort_unstable_by_key(|(entry, _)| entry.arrival);
        self.appended.into_iter().map(|(_, outcome)| outcome)
    }
}

impl Entry {
    fn is_like(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.replica, &other.replica) && self.terms.acks == other.terms.acks
    }
}
