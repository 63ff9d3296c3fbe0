//! What the requests that change a group's offsets share: they name only partitions that exist.

use kafka_protocol::messages;
use kafka_protocol::protocol::StrBytes;
use klamm_groups::{Caller, Commit, CommitKind, Outcomes};
use klamm_metadata::ClusterImage;
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, TopicPartition};
use klamm_security::acl::{Denied, Operation, Resource};

use crate::api::Context;

/// A topic of a request, and what the request says of each of its partitions.
pub(crate) type RequestedTopic<'a, P> = (&'a messages::TopicName, &'a [P]);

/// Which of a request's partitions exist for its client, in the request's order.
pub(crate) struct Existence(Vec<Result<(), ErrorCode>>);

impl Existence {
    /// Also returns the partitions that exist.
    pub(crate) async fn of<'a, P: Sync>(
        context: &Context<'_>,
        topics: &[RequestedTopic<'a, P>],
        index: fn(&P) -> i32,
        authorize: impl Fn(&str) -> Result<(), Denied>,
    ) -> (Self, Vec<(TopicPartition, &'a P)>) {
        let find = |image: &ClusterImage| {
            let (mut exists, mut existing) = (Vec::new(), Vec::new());
            for &(name, partitions) in topics {
                let permitted = authorize(name).map_err(ErrorCode::from);
                let topic = image.topic(name).filter(|_| permitted.is_ok());
                for partition in partitions {
                    let index = index(partition);
                    let topic = topic.filter(|topic| topic.partition(index).is_some());
                    exists.push(
                        permitted.and(topic.map(drop).ok_or(ErrorCode::UnknownTopicOrPartition)),
                    );
                    existing.extend(
                        topic.map(|it| (TopicPartition::new(it.name.clone(), index), partition)),
                    );
                }
            }
            (Self(exists), existing)
        };
        let cluster = &context.services.cluster;
        let found = find(&cluster.image());
        if !found.0.0.contains(&Err(ErrorCode::UnknownTopicOrPartition)) {
            return found;
        }
        cluster.catch_up().await;
        find(&cluster.image())
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.0.iter().all(Result::is_ok)
    }

    /// An outcome for each partition of the request, given those of the partitions that exist.
    pub(crate) fn merge(self, outcomes: Outcomes) -> impl Iterator<Item = Result<(), ErrorCode>> {
        let mut outcomes = outcomes.into_iter();
        self.0.into_iter().map(move |exists| {
            exists?;
            outcomes.next().unwrap_or(Err(ErrorCode::UnknownTopicOrPartition))
        })
    }
}

/// The same refusal for each partition of `topics`.
pub(crate) fn refuse_all<P>(topics: &[RequestedTopic<'_, P>], denied: Denied) -> Outcomes {
    vec![Err(denied.into()); topics.iter().map(|(_, partitions)| partitions.len()).sum()]
}

/// A partition of an OffsetCommit or a TxnOffsetCommit, whose fields are the same.
pub(crate) trait CommittedPartition: Sync {
    fn index(&self) -> i32;
    fn commit(&self, partition: TopicPartition) -> Commit<'_>;
}

macro_rules! committed_partition {
    ($($type:ty),*) => {$(
        impl CommittedPartition for $type {
            fn index(&self) -> i32 {
                self.partition_index
            }

            fn commit(&self, partition: TopicPartition) -> Commit<'_> {
                Commit {
                    partition,
                    offset: Offset(self.committed_offset),
                    leader_epoch: LeaderEpoch::from_wire(self.committed_leader_epoch),
                    metadata: self.committed_metadata.as_ref().map_or("", StrBytes::as_str),
                }
            }
        }
    )*};
}

committed_partition!(
    messages::offset_commit_request::OffsetCommitRequestPartition,
    messages::txn_offset_commit_request::TxnOffsetCommitRequestPartition
);

/// Returns an outcome for each partition of `topics`, in order. If any exists, `admission` refuses
/// or gives a check for the coordinator to make as it commits.
pub(crate) async fn commit_offsets<P: CommittedPartition>(
    context: &Context<'_>,
    caller: Caller<'_>,
    kind: CommitKind,
    topics: &[RequestedTopic<'_, P>],
    admission: impl Future<Output = Result<impl FnOnce() -> Result<(), ErrorCode>, ErrorCode>>,
) -> Outcomes {
    if let Err(denied) = context.authorize(Operation::Read, Resource::Group(caller.group_id)) {
        return refuse_all(topics, denied);
    }
    let authorize = |topic: &str| context.authorize(Operation::Read, Resource::Topic(topic));
    let (existence, existing) = Existence::of(context, topics, P::index, authorize).await;
    let commits: Vec<_> = existing.into_iter().map(|(key, it)| it.commit(key)).collect();
    if commits.is_empty() {
        return existence.merge(Vec::new()).collect();
    }
    // The offsets of a deleted topic must be gone before any of its successor are stored.
    context.services.replicas.settle().await;
    let outcomes = match admission.await {
        Ok(check) => context.services.groups.commit_offsets(caller, kind, &commits, check).await,
        Err(code) => vec![Err(code); commits.len()],
    };
    existence.merge(outcomes).collect()
}
