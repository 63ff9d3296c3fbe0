//! Looks into a broker's replicas after each of its steps, and records what has changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_protocol::records::batches;
use klamm_protocol::{BrokerId, Offset};
use klamm_replication::{Replica, ReplicaView, Replicas};

use crate::event::{Entry, Event};
use crate::history::record;
use crate::topics::{PartitionId, Topic};

pub(crate) type ObservedReplica = (PartitionId, ReplicaView);

pub(super) struct Probe {
    broker: BrokerId,
    /// Each log as it was last seen, and the offset up to which its records are recorded.
    logs: BTreeMap<PartitionId, (ReplicaView, Offset)>,
}

impl Probe {
    pub(super) fn new(broker: BrokerId) -> Self {
        Self { broker, logs: BTreeMap::new() }
    }

    pub(super) fn logs(&self) -> impl Iterator<Item = ObservedReplica> {
        self.logs.iter().map(|(partition, (view, _))| (*partition, *view))
    }

    /// A log with committed records that could not be read.
    pub(super) fn unreadable(&self) -> Option<PartitionId> {
        let short = self.logs.iter().find(|(_, (view, read))| *read < view.bounds.high_watermark);
        short.map(|(partition, _)| *partition)
    }

    pub(super) fn look(&mut self, replicas: &Replicas) {
        let views = replicas.views();
        let name = |replica: &Replica, view: &ReplicaView| PartitionId {
            topic: Topic::named(&replica.name().topic),
            index: replica.name().partition,
            id: view.topic_id,
        };
        for (replica, view) in &views {
            let partition = name(replica, view);
            let last = self.logs.get(&partition);
            let has_changed = last.is_none_or(|(last, _)| last != view);
            // A log that was being written at the last look has yet to be read.
            if !has_changed && last.is_some_and(|(_, read)| *read >= view.bounds.high_watermark) {
                continue;
            }
            // A watermark that has gone back may have been truncated, so all is read again.
            let read = last.map(|(_, read)| *read).filter(|it| *it <= view.bounds.high_watermark);
            if has_changed {
                record(Event::Replica { broker: self.broker, partition, view: *view });
            }
            let from = view.bounds.start_offset.max(read.unwrap_or(Offset(0)));
            let read = self.read(replica, partition, from, view.bounds.high_watermark);
            self.logs.insert(partition, (*view, read));
        }
        if self.logs.len() > views.len() {
            self.logs.retain(|known, _| views.iter().any(|(it, view)| name(it, view) == *known));
        }
    }

    /// Returns how far it came, which is short of `upto` if the disk fails.
    fn read(
        &self,
        replica: &Arc<Replica>,
        partition: PartitionId,
        from: Offset,
        upto: Offset,
    ) -> Offset {
        let mut next = from;
        while next < upto {
            let Some(bytes) = replica.peek(next, upto).filter(|it| !it.is_empty()) else { break };
            for batch in batches(&bytes).map(|batch| batch.expect("a replica's batch is whole")) {
                for entry in Entry::all_in(partition.topic, &batch) {
                    if entry.offset >= next {
                        record(Event::Committed { broker: self.broker, partition, entry, next });
                        next = entry.offset + 1;
                    }
                }
                next = batch.header().next_offset();
            }
        }
        next
    }
}
