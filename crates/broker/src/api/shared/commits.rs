//! What OffsetCommit and TxnOffsetCommit have in common.

use kafka_protocol::protocol::StrBytes;
use klamm_groups::{Caller, Commit, CommitKind, Outcomes};
use klamm_protocol::messages;
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, TopicId, TopicPartition};
use klamm_security::acl::{Operation, Resource};

use super::existence::{Existence, RequestedTopic, refuse_all};
use crate::api::Context;

/// A partition of an OffsetCommit or a TxnOffsetCommit, whose fields are the same.
pub(crate) trait CommittedPartition: Sync {
    fn index(&self) -> i32;
    fn commit(&self, partition: TopicPartition, topic_id: TopicId) -> Commit<'_>;
}

macro_rules! committed_partition {
    ($($type:ty),*) => {$(
        impl CommittedPartition for $type {
            fn index(&self) -> i32 {
                self.partition_index
            }

            fn commit(&self, partition: TopicPartition, topic_id: TopicId) -> Commit<'_> {
                Commit {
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
    messages::offset_commit_request::OffsetCommitRequestPartition,
    messages::txn_offset_commit_request::TxnOffsetCommitRequestPartition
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
    if let Err(denied) = context.authorize(Operation::Read, Resource::Group(caller.group_id)) {
        return refuse_all(topics, denied);
    }
    let authorize = |topic: &str| context.authorize(Operation::Read, Resource::Topic(topic));
    let (existence, existing) = Existence::of(context, topics, P::index, authorize).await;
    let commits: Vec<_> = existing.into_iter().map(|(key, id, it)| it.commit(key, id)).collect();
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
