//! What a fetcher follows, and so what its next request says.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::{
    FetchPartition, FetchTopic, ForgottenTopic, ReplicaState,
};
use klamm_config::BrokerConfig;
use klamm_protocol::{BrokerId, Incarnation, LeaderEpoch, TopicId};
use tokio::time::Instant;

use super::Changes;
use super::backoff::Backoff;
use crate::replica::{Progress, Replica};

pub(crate) type Key = (TopicId, i32);

pub(super) struct Plan {
    follower: ReplicaState,
    partitions: BTreeMap<Key, Followed>,
    /// Partitions left out of requests until a time, after a failure or by the throttle.
    paused: BTreeMap<Key, Instant>,
    /// The id of the leader's session, and the epoch of our next request in it.
    session: Option<(i32, i32)>,
    /// The id of the last session given up, or 0. A full request asks the leader to close it.
    abandoned: i32,
    /// Partitions that the session has wrong or should drop.
    stale: BTreeSet<Key>,
    /// Where the next full request starts, so that without a session no partition starves.
    rotation: usize,
}

struct Followed {
    replica: Arc<Replica>,
    epoch: LeaderEpoch,
    backoff: Backoff,
}

impl Plan {
    pub(super) fn new(id: BrokerId, incarnation: Incarnation) -> Self {
        Self {
            follower: ReplicaState::default()
                .with_replica_id(id.into())
                .with_replica_epoch(incarnation.0),
            partitions: BTreeMap::new(),
            paused: BTreeMap::new(),
            session: None,
            abandoned: 0,
            stale: BTreeSet::new(),
            rotation: 0,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.partitions.is_empty()
    }

    pub(super) fn change(&mut self, changes: Changes) {
        for (key, following) in changes {
            match following {
                Some((replica, epoch)) => self
                    .partitions
                    .insert(key, Followed { replica, epoch, backoff: Backoff::default() }),
                None => self.partitions.remove(&key),
            };
            self.paused.remove(&key);
            self.stale.insert(key);
        }
    }

    pub(super) fn has_session(&self) -> bool {
        self.session.is_some()
    }

    pub(super) fn forget_session(&mut self) {
        if let Some((id, _)) = self.session.take() {
            self.abandoned = id;
        }
    }

    pub(super) fn continue_session(&mut self, id: i32) {
        let epoch = self.session.and_then(|(_, epoch)| epoch.checked_add(1)).unwrap_or(1);
        self.session = (id != 0).then_some((id, epoch));
    }

    /// The replica and epoch that the last request fetched `key` for. A partition that has changed
    /// since has none: its part of the response answers an older question.
    pub(super) fn asked_for(&self, key: Key) -> Option<(Arc<Replica>, LeaderEpoch)> {
        let followed = self.partitions.get(&key).filter(|_| !self.stale.contains(&key))?;
        Some((followed.replica.clone(), followed.epoch))
    }

    pub(super) fn succeeded(&mut self, key: Key, progress: Progress) {
        if let Some(followed) = self.partitions.get_mut(&key) {
            followed.backoff = Backoff::default();
        }
        if let Progress::Throttled(until) = progress {
            self.paused.insert(key, until);
        }
        if progress != Progress::None {
            self.stale.insert(key);
        }
    }

    /// Pauses a partition. Returns whether its failures have just become worth reporting.
    pub(super) fn failed(&mut self, key: Key, longest: Duration, now: Instant) -> bool {
        let Some(followed) = self.partitions.get_mut(&key) else { return false };
        let retry = followed.backoff.fail(longest);
        self.paused.insert(key, now + retry.after);
        self.stale.insert(key);
        retry.is_lasting
    }

    pub(super) fn request(&mut self, config: &BrokerConfig, now: Instant) -> FetchRequest {
        let resumed = self.paused.extract_if(.., |_, until| *until <= now);
        self.stale.extend(resumed.map(|(key, _)| key));
        let next_resume = self.paused.values().min().map(|until| *until - now);
        let max_wait = next_resume.unwrap_or(Duration::MAX).min(config.replica_fetch_wait_max);
        let (id, epoch) = self.session.unwrap_or((self.abandoned, 0));
        let mut request = FetchRequest::default()
            .with_replica_state(self.follower.clone())
            .with_max_wait_ms(max_wait.as_micros().div_ceil(1000) as i32)
            .with_min_bytes(config.replica_fetch_min_bytes)
            .with_max_bytes(config.replica_fetch_response_max_bytes)
            .with_session_id(id)
            .with_session_epoch(epoch);
        for key in self.keys_to_mention() {
            match self.position(key) {
                Some(position) => {
                    let position =
                        position.with_partition_max_bytes(config.replica_fetch_max_bytes);
                    add_position(&mut request, key.0, position);
                }
                None if self.has_session() => add_forgotten(&mut request, key),
                None => {}
            }
        }
        request
    }

    fn keys_to_mention(&mut self) -> Vec<Key> {
        let stale = std::mem::take(&mut self.stale);
        if self.has_session() {
            return stale.into_iter().collect();
        }
        let mut all: Vec<Key> = self.partitions.keys().copied().collect();
        self.rotation = (self.rotation + 1).checked_rem(all.len()).unwrap_or(0);
        all.rotate_left(self.rotation);
        all
    }

    fn position(&self, key: Key) -> Option<FetchPartition> {
        let followed = self.partitions.get(&key).filter(|_| !self.paused.contains_key(&key))?;
        let tail = followed.replica.tail(followed.epoch).ok()?;
        let position = FetchPartition::default()
            .with_partition(key.1)
            .with_current_leader_epoch(followed.epoch.0)
            .with_fetch_offset(tail.end_offset.0)
            .with_last_fetched_epoch(LeaderEpoch::to_wire(tail.last_epoch))
            .with_log_start_offset(tail.start_offset.0);
        Some(position)
    }
}

fn add_position(request: &mut FetchRequest, id: TopicId, position: FetchPartition) {
    match request.topics.last_mut() {
        Some(topic) if topic.topic_id == id.0 => topic.partitions.push(position),
        _ => request
            .topics
            .push(FetchTopic::default().with_topic_id(id.0).with_partitions(vec![position])),
    }
}

fn add_forgotten(request: &mut FetchRequest, (id, partition): Key) {
    let forgotten = &mut request.forgotten_topics_data;
    match forgotten.last_mut() {
        Some(topic) if topic.topic_id == id.0 => topic.partitions.push(partition),
        _ => forgotten
            .push(ForgottenTopic::default().with_topic_id(id.0).with_partitions(vec![partition])),
    }
}
