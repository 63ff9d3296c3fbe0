//! What OffsetCommit and TxnOffsetCommit have in common.

use kafka_protocol::protocol::StrBytes;
use klamm_groups::{Caller, Commit, CommitKind, Outcomes};
use klamm_protocol::messages;
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, Timestamp, TopicId, TopicPartition};
use klamm_security::acl::{Operation, Resource};

use super::existence::{Existence, RequestedTopic};
use crate::api::Context;

/// A partition of an OffsetCommit or a TxnOffsetCommit, whose fields are the same.
pub(crate) trait CommittedPartition: Sync {
    fn index(&self) -> i32;
    fn commit(&self, partition: TopicPartition, topic_id: TopicId) -> Commit<'_>;
}

macro_rules! committed_partition {
    ($($type:ty: $timestamp:expr),*) => {$(
        impl CommittedPartition for $type {
            fn index(&self) -> i32 {
                self.partition_index
            }

            fn commit(&self, partition: TopicPartition, topic_id: TopicId) -> Commit<'_> {
                let timestamp: fn(&Self) -> Timestamp = $timestamp;
                Commit {
                    committed_at: Some(timestamp(self)).filter(|time| *time != Timestamp::NONE),
                    partition,
                    topic_id,
                    offset: Offset(self.committed_offset),
                    leader_epoch: LeaderEpoch::from_wire(self.committed_leader_epoch),
                    metadata: self.committed_metadata.as_ref().map_or("", StrBytes::as_str),
                }
            }
        }
    )*};
}

committed_partition!(
    messages::offset_commit_request::OffsetCommitRequestPartition: |it| Timestamp(it.commit_timestamp),
    messages::txn_offset_commit_request::TxnOffsetCommitRequestPartition: |_| Timestamp::NONE
);

/// Returns an outcome for each partition of `topics`, in order. If any exists, `admission` refuses
/// or gives a check for the coordinator to make as it commits, which is kept until then.
pub(crate) async fn commit_offsets<P: CommittedPartition>(
    context: &Context<'_>,
    caller: Caller<'_>,
    kind: CommitKind,
    topics: &[RequestedTopic<'_, P>],
    admission: impl Future<Output = Result<impl Fn() -> Result<(), ErrorCode>, ErrorCode>>,
) -> Outcomes {
    let (existence, commits) = existing_commits(context, caller.group_id, topics).await;
    if commits.is_empty() {
        return existence.merge(Vec::new()).collect();
    }
    // Until the coordinator knows of a recreated topic, it would not give these offsets back.
    context.services.replicas.settle().await;
    let outcomes = match admission.await {
        Ok(check) => context.services.groups.commit_offsets(caller, kind, &commits, &check).await,
        Err(code) => vec![Err(code); commits.len()],
    };
    existence.merge(outcomes).collect()
}

/// OffsetCommit v0, which any broker takes, and which keeps no metadata.
pub(crate) async fn commit_to_znodes<P: CommittedPartition>(
    context: &Context<'_>,
    group_id: &str,
    topics: &[RequestedTopic<'_, P>],
) -> Outcomes {
    let (existence, commits) = existing_commits(context, group_id, topics).await;
    let mut outcomes: Outcomes =
        commits.iter().map(|commit| context.services.groups.check_commit(commit)).collect();
    let valid = commits.into_iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_ok());
    let offsets = valid.map(|(commit, _)| (commit.partition, commit.offset)).collect();
    if let Err(code) = context.services.cluster.commit_znode_offsets(group_id, offsets).await {
        outcomes.fill(Err(code));
    }
    existence.merge(outcomes).collect()
}

async fn existing_commits<'a, P: CommittedPartition>(
    context: &Context<'_>,
    group_id: &str,
    topics: &[RequestedTopic<'a, P>],
) -> (Existence, Vec<Commit<'a>>) {
    if let Err(denied) = context.authorize(Operation::Read, Resource::Group(group_id)) {
        return (Existence::denied(topics, denied), Vec::new());
    }
    let authorize = |topic: &str| context.authorize(Operation::Read, Resource::Topic(topic));
    let (existence, existing) = Existence::of(context, topics, P::index, authorize).await;
    (existence, existing.into_iter().map(|(key, id, it)| it.commit(key, id)).collect())
}
