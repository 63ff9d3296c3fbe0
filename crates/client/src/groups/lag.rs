//! How far groups are behind.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join;
use klamm_protocol::{Offset, TopicPartition};

use super::committed::Positions;
use crate::{Client, Each, Error, Group, Isolation, OffsetSpec, Position};

/// A partition without a leader does not hold up the report for longer than this.
const PATIENCE_WITH_ENDS: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct GroupLag {
    pub group: Group,
    /// Each partition that is assigned to a member, or has a committed offset.
    pub partitions: BTreeMap<TopicPartition, Progress>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub committed: Option<Position>,
    /// The high watermark, unless the partition's leader did not tell.
    pub end: Option<Offset>,
    /// An index into the group's members.
    pub member: Option<usize>,
}

impl Progress {
    /// In records. It is negative if the group has committed past the end.
    pub fn lag(&self) -> Option<i64> {
        Some(self.end? - self.committed?.offset)
    }
}

impl GroupLag {
    fn new(group: Group, committed: Positions) -> Self {
        let mut partitions = BTreeMap::<_, Progress>::new();
        for (partition, position) in committed {
            partitions.entry(partition).or_default().committed = Some(position);
        }
        for (index, member) in group.members.iter().enumerate() {
            for partition in &member.assignment {
                partitions.entry(partition.clone()).or_default().member = Some(index);
            }
        }
        Self { group, partitions }
    }
}

impl Client {
    /// Reads the ends after the commits, so that a busy group's lag is not negative.
    pub async fn lag(&self, groups: &[String]) -> Each<String, GroupLag> {
        let (described, mut committed) =
            join(self.describe_groups(groups), self.committed(groups)).await;
        let mut lags = Each::new();
        for (id, group) in described {
            let positions = committed.remove(&id).unwrap_or_else(|| Err(Error::unanswered()));
            lags.insert(id, group.and_then(|group| Ok(GroupLag::new(group, positions?))));
        }
        let read: BTreeSet<_> =
            lags.values().flatten().flat_map(|lag| lag.partitions.keys().cloned()).collect();
        let (client, read) =
            (self.with_patience(self.patience.min(PATIENCE_WITH_ENDS)), Vec::from_iter(read));
        let ends = client.offsets(&read, OffsetSpec::Latest, Isolation::ReadUncommitted).await;
        for (partition, progress) in lags.values_mut().flatten().flat_map(|it| &mut it.partitions) {
            progress.end = ends.get(partition).and_then(|end| end.clone().ok());
        }
        lags
    }
}
