//! The offsets that the log holds, committed or waiting for the end of a transaction.

use std::collections::{HashMap, HashSet};

use klamm_coordinator::Origin;
use klamm_protocol::records::TxnOutcome;
use klamm_protocol::{Offset, ProducerId, TopicName, TopicPartition};

use super::CommittedOffset;
use crate::names::GroupId;

#[derive(Default)]
pub(crate) struct OffsetStore {
    /// Neither a group's map nor a slot is ever empty.
    groups: HashMap<GroupId, HashMap<TopicPartition, PartitionOffsets>>,
    /// The slots that each open transaction has written to.
    transactions: HashMap<ProducerId, HashSet<(GroupId, TopicPartition)>>,
}

/// One group's offset for one partition.
#[derive(Default)]
pub(super) struct PartitionOffsets {
    committed: Option<Entry>,
    pending: Vec<(ProducerId, Entry)>,
}

struct Entry {
    value: CommittedOffset,
    /// Where the record is in `__consumer_offsets`.
    position: Offset,
}

impl PartitionOffsets {
    pub(super) fn committed(&self) -> Option<&CommittedOffset> {
        self.committed.as_ref().map(|entry| &entry.value)
    }

    /// The committed offset and the pending ones.
    pub(super) fn offsets(&self) -> impl Iterator<Item = &CommittedOffset> {
        self.committed().into_iter().chain(self.pending.iter().map(|(_, entry)| &entry.value))
    }

    pub(super) fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    fn take_pending(&mut self, producer: ProducerId) -> Option<Entry> {
        let index = self.pending.iter().position(|(owner, _)| *owner == producer)?;
        Some(self.pending.swap_remove(index).1)
    }

    /// The later record wins, whenever its transaction ends, as it is the one compaction keeps.
    fn commit(&mut self, entry: Entry) {
        if self.committed.as_ref().is_none_or(|current| current.position < entry.position) {
            self.committed = Some(entry);
        }
    }
}

impl OffsetStore {
    pub(crate) fn insert(
        &mut self,
        group: GroupId,
        partition: TopicPartition,
        value: CommittedOffset,
        origin: Origin,
    ) {
        let entry = Entry { value, position: origin.offset };
        if let Some(producer) = origin.transaction {
            let written = self.transactions.entry(producer).or_default();
            written.insert((group.clone(), partition.clone()));
        }
        let slot = self.groups.entry(group).or_default().entry(partition).or_default();
        match origin.transaction {
            Some(producer) => {
                slot.take_pending(producer);
                slot.pending.push((producer, entry));
            }
            None => slot.commit(entry),
        }
    }

    /// Removes the pending offsets too.
    pub(crate) fn remove(&mut self, group: &str, partition: &TopicPartition) {
        let Some(slots) = self.groups.get_mut(group) else { return };
        slots.remove(partition);
        if slots.is_empty() {
            self.groups.remove(group);
        }
    }

    pub(crate) fn end_transaction(&mut self, producer: ProducerId, outcome: TxnOutcome) {
        for (group, partition) in self.transactions.remove(&producer).unwrap_or_default() {
            let slot = self.groups.get_mut(&group).and_then(|slots| slots.get_mut(&partition));
            let Some(slot) = slot else { continue };
            if let (Some(entry), TxnOutcome::Commit) = (slot.take_pending(producer), outcome) {
                slot.commit(entry);
            }
            if slot.committed.is_none() && !slot.has_pending() {
                self.remove(&group, &partition);
            }
        }
    }

    pub(crate) fn has_any(&self, group: &str) -> bool {
        self.groups.contains_key(group)
    }

    /// Finds a group's slots, each in a time that a request's long names cannot stretch.
    pub(super) fn finder<'a>(
        &'a self,
        group: &str,
    ) -> impl Fn(&TopicPartition) -> Option<&'a PartitionOffsets> + use<'a> {
        let slots = self.groups.get(group);
        move |key| slots.filter(|_| key.topic.len() <= TopicName::MAX_LENGTH)?.get(key)
    }

    /// A group's slots, by topic and partition.
    pub(super) fn slots(&self, group: &str) -> Vec<(&TopicPartition, &PartitionOffsets)> {
        let mut slots: Vec<_> = self.groups.get(group).into_iter().flatten().collect();
        slots.sort_unstable_by_key(|&(partition, _)| partition);
        slots
    }

    /// Every group's slots for the chosen topics, in order.
    pub(super) fn slots_of_topics(
        &self,
        chosen: impl Fn(&str) -> bool,
    ) -> Vec<(&GroupId, &TopicPartition, &PartitionOffsets)> {
        let all = self
            .groups
            .iter()
            .flat_map(|(id, slots)| slots.iter().map(move |(key, slot)| (id, key, slot)));
        let mut slots: Vec<_> = all.filter(|(_, partition, _)| chosen(&partition.topic)).collect();
        slots.sort_unstable_by_key(|&(id, partition, _)| (id, partition));
        slots
    }
}
