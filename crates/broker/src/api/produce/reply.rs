//! Shapes the reply to a produce, once its batches are appended and replicated.

use std::collections::BTreeMap;
use std::time::Duration;

use kafka_protocol::messages::ProduceResponse;
use kafka_protocol::messages::produce_response::{
    BatchIndexAndErrorMessage, LeaderIdAndEpoch, NodeEndpoint, PartitionProduceResponse,
};
use klamm_protocol::{ErrorCode, FrameError, Timestamp, TopicId};
use klamm_replication::{Commit, Produced, ReplicaError};
use tokio::time::Instant;

use crate::api::context::ReplyTo;
use crate::api::shared::{Nodes, Viewpoint, topic_key};
use crate::network::{Answer, Closed, Reply};

/// The most faulty records that a whole reply lists. A hundred compressed bytes can hold as many.
pub(super) const MAX_RECORD_ERRORS: usize = 1000;

/// A response in which each partition without an error has yet to learn its outcome.
pub(super) struct Draft {
    pub(super) response: ProduceResponse,
    pub(super) acks: i16,
    pub(super) timeout: Duration,
    pub(super) reply_to: ReplyTo,
}

/// A batch that waits for its replicas, and its place in the response.
struct Awaited {
    topic: usize,
    partition: usize,
    commit: Commit,
}

type Outcome = Result<Produced, ReplicaError>;

impl Draft {
    /// Takes the outcomes of its own batches from the front of `outcomes`.
    pub(super) fn answer(
        mut self,
        outcomes: &mut impl Iterator<Item = Outcome>,
        viewpoint: &Viewpoint,
    ) -> Answer {
        let awaited = self.fill_in(outcomes);
        if self.acks == 0 {
            return self.stay_silent();
        }
        if awaited.is_empty() {
            return self.seal(viewpoint).into();
        }
        let (deadline, viewpoint) = (Instant::now() + self.timeout, viewpoint.clone());
        Answer::Later(Box::pin(async move {
            for Awaited { topic, partition, commit } in awaited {
                if let Err(error) = commit.wait_until(deadline).await {
                    let reply = &mut self.response.responses[topic].partition_responses[partition];
                    *reply = failure(&error).with_index(reply.index);
                }
            }
            self.seal(&viewpoint)
        }))
    }

    fn fill_in(&mut self, outcomes: &mut impl Iterator<Item = Outcome>) -> Vec<Awaited> {
        let mut awaited = Vec::new();
        for (topic, replies) in self.response.responses.iter_mut().enumerate() {
            let replies = replies.partition_responses.iter_mut().enumerate();
            let blank = replies.filter(|(_, reply)| reply.error_code == 0);
            for ((partition, reply), outcome) in blank.zip(&mut *outcomes) {
                *reply = outcome.as_ref().map_or_else(failure, success).with_index(reply.index);
                let commit = outcome.ok().and_then(|produced| produced.commit);
                awaited.extend(commit.map(|commit| Awaited { topic, partition, commit }));
            }
        }
        awaited
    }

    fn stay_silent(self) -> Answer {
        self.reply_to.count(&self.response);
        let mut replies = self.response.responses.iter().flat_map(|it| &it.partition_responses);
        if replies.any(|reply| reply.error_code != 0) {
            Answer::Close(Closed::UnacknowledgedProduceFailed)
        } else {
            Answer::Never
        }
    }

    fn seal(mut self, viewpoint: &Viewpoint) -> Result<Reply, FrameError> {
        name_new_leaders(&mut self.response, self.reply_to.version, || viewpoint.nodes());
        self.reply_to.seal(&self.response, Vec::new())
    }
}

fn success(produced: &Produced) -> PartitionProduceResponse {
    PartitionProduceResponse::default()
        .with_base_offset(produced.base_offset.0)
        .with_log_append_time_ms(produced.log_append_time.unwrap_or(Timestamp::NONE).0)
        .with_log_start_offset(produced.start_offset.0)
}

fn failure(error: &ReplicaError) -> PartitionProduceResponse {
    let reply = PartitionProduceResponse::default().with_error_code(error.code().code());
    let reply = reply.with_base_offset(-1);
    match error {
        ReplicaError::Batch(invalid) => reply.with_error_message(Some(invalid.to_string().into())),
        ReplicaError::Unconfirmed(error) if !error.message.is_empty() => {
            reply.with_error_message(error.wire_message())
        }
        _ => reply,
    }
}

/// A failure, with as many of the records at fault as the reply has `room` for.
pub(super) fn refusal(error: &ReplicaError, room: &mut usize) -> PartitionProduceResponse {
    let ReplicaError::Batch(invalid) = error else { return failure(error) };
    let listed = invalid.record_errors().iter().take(*room).map(|record| {
        BatchIndexAndErrorMessage::default()
            .with_batch_index(record.index)
            .with_batch_index_error_message(Some(record.fault.to_string().into()))
    });
    *room -= listed.len();
    failure(error).with_record_errors(listed.collect())
}

fn name_new_leaders(response: &mut ProduceResponse, version: i16, nodes: impl Fn() -> Nodes) {
    let mut endpoints = BTreeMap::new();
    for topic in &mut response.responses {
        for reply in &mut topic.partition_responses {
            let Some(error) = ErrorCode::try_from_code(reply.error_code) else { continue };
            let key = topic_key(version, &topic.name, TopicId(topic.topic_id));
            let leader = nodes().new_leader(error, &key, reply.index).filter(|_| version >= 10);
            let Some((node, epoch)) = leader else { continue };
            reply.current_leader =
                LeaderIdAndEpoch::default().with_leader_id(node.id).with_leader_epoch(epoch.0);
            endpoints.insert(node.id, node);
        }
    }
    response.node_endpoints.extend(endpoints.into_values().map(|node| {
        let endpoint = NodeEndpoint::default().with_node_id(node.id).with_host(node.host);
        endpoint.with_port(node.port).with_rack(node.rack)
    }));
}
