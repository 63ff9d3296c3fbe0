//! A topic and its partitions.

use std::ops::Index;
use std::sync::Arc;
use std::{iter, slice};

use klamm_config::{BrokerConfig, Properties, TopicConfig};
use klamm_protocol::{BrokerId, TopicId, TopicName};

use super::PartitionState;
use crate::Assignment;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topic {
    pub name: TopicName,
    pub id: TopicId,
    pub partitions: Partitions,
    /// The settings that override the broker's.
    pub config: Properties,
}

impl Topic {
    /// The topic's settings on a broker that has these.
    pub fn effective_config(&self, broker: &BrokerConfig) -> TopicConfig {
        broker.topic_config(&broker.topic_overrides(&self.name, &self.config))
    }

    pub fn partition(&self, index: i32) -> Option<&Partition> {
        self.partitions.get(usize::try_from(index).ok()?)
    }

    /// The partitions that are new or differ from those of `older`. Shared chunks are skipped.
    pub fn partitions_changed_since<'a>(
        &'a self,
        older: &'a Self,
    ) -> impl Iterator<Item = &'a Partition> {
        let older_chunks = older.partitions.0.iter().map(Some).chain(iter::repeat(None));
        let chunks = self.partitions.0.iter().zip(older_chunks);
        chunks
            .filter(|(new, old)| !old.is_some_and(|old| Arc::ptr_eq(new, old)))
            .flat_map(|(new, _)| new.iter())
            .filter(move |new| self.id != older.id || older.partition(new.index) != Some(new))
    }

    pub fn assignments(&self) -> Vec<Assignment> {
        self.partitions.iter().map(Partition::assignment).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    pub index: i32,
    /// The preferred leader is first. During a reassignment this holds the old and the new.
    pub replicas: Vec<BrokerId>,
    pub adding: Vec<BrokerId>,
    pub removing: Vec<BrokerId>,
    /// `None` until the controller has chosen a first leader.
    pub state: Option<PartitionState>,
    /// The state's znode exists but cannot be read, so the partition waits for an operator.
    pub is_malformed: bool,
}

impl Partition {
    pub fn leader(&self) -> Option<BrokerId> {
        self.state.as_ref()?.leader
    }

    pub fn is_being_reassigned(&self) -> bool {
        !self.adding.is_empty() || !self.removing.is_empty()
    }

    pub fn assignment(&self) -> Assignment {
        let Self { replicas, adding, removing, .. } = self;
        Assignment {
            replicas: replicas.clone(),
            adding: adding.clone(),
            removing: removing.clone(),
        }
    }
}

/// A topic's partitions in order. One image shares with the next all chunks that did not change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partitions(Vec<Chunk>);

type Chunk = Arc<[Partition]>;

const CHUNK: usize = 64;

impl Partitions {
    pub fn len(&self) -> usize {
        self.0.last().map_or(0, |last| (self.0.len() - 1) * CHUNK + last.len())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, index: usize) -> Option<&Partition> {
        self.0.get(index / CHUNK)?.get(index % CHUNK)
    }

    pub fn iter(&self) -> <&Self as IntoIterator>::IntoIter {
        self.into_iter()
    }

    pub(super) fn get_mut(&mut self, index: usize) -> Option<&mut Partition> {
        Arc::make_mut(self.0.get_mut(index / CHUNK)?).get_mut(index % CHUNK)
    }
}

impl Index<usize> for Partitions {
    type Output = Partition;

    fn index(&self, index: usize) -> &Partition {
        &self.0[index / CHUNK][index % CHUNK]
    }
}

impl<'a> IntoIterator for &'a Partitions {
    type Item = &'a Partition;
    type IntoIter =
        iter::FlatMap<slice::Iter<'a, Chunk>, &'a [Partition], fn(&Chunk) -> &[Partition]>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter().flat_map(|chunk| chunk)
    }
}

impl FromIterator<Partition> for Partitions {
    fn from_iter<I: IntoIterator<Item = Partition>>(partitions: I) -> Self {
        let mut rest = partitions.into_iter().peekable();
        let next_chunk = || rest.peek().is_some().then(|| rest.by_ref().take(CHUNK).collect());
        Self(iter::from_fn(next_chunk).collect())
    }
}
