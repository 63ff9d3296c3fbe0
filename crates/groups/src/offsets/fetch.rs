//! OffsetFetch.

use klamm_protocol::{ErrorCode, TopicPartition};

use super::store::Slot;
use super::{CommittedOffset, OffsetStore};

/// What a fetch makes of a partition that an open transaction has committed an offset for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    /// It gets the offset from before the transaction.
    LastCommitted,
    /// It gets `UnstableOffsetCommit`, and the client tries again.
    Stable,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FetchedOffset {
    pub partition: TopicPartition,
    /// `None` if the group has committed nothing, or does not exist.
    pub offset: Result<Option<CommittedOffset>, ErrorCode>,
}

impl OffsetStore {
    pub(crate) fn fetch(
        &self,
        group: &str,
        partitions: &[TopicPartition],
        isolation: Isolation,
    ) -> Vec<FetchedOffset> {
        let slot_of = self.finder(group);
        partitions.iter().map(|key| fetched(key, slot_of(key), isolation)).collect()
    }

    pub(crate) fn fetch_all(&self, group: &str, isolation: Isolation) -> Vec<FetchedOffset> {
        let committed =
            self.slots(group).into_iter().filter(|(_, slot)| slot.committed().is_some());
        committed.map(|(partition, slot)| fetched(partition, Some(slot), isolation)).collect()
    }
}

fn fetched(partition: &TopicPartition, slot: Option<&Slot>, isolation: Isolation) -> FetchedOffset {
    let offset = if isolation == Isolation::Stable && slot.is_some_and(Slot::has_pending) {
        Err(ErrorCode::UnstableOffsetCommit)
    } else {
        Ok(slot.and_then(Slot::committed).cloned())
    };
    FetchedOffset { partition: partition.clone(), offset }
}
