//! Shapes the reply to a produce, once its batches are appended and replicated.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_protocol::messages::produce_response::{
    BatchIndexAndErrorMessage, LeaderIdAndEpoch, NodeEndpoint, PartitionProduceResponse,
    TopicProduceResponse,
};
use klamm_protocol::messages::{ProduceRequest, ProduceResponse};
use klamm_protocol::{ErrorCode, FrameError, Timestamp, TopicId};
use klamm_replication::{PendingAck, Produced, ReplicaError, TopicKey};
use tokio::time::Instant;

use crate::api::context::ReplyTo;
use crate::api::shared::{ClientView, Nodes, topic_key};
use crate::network::{Answer, Closed, Reply};

/// The most faulty records that a whole reply lists. A hundred compressed bytes can hold as many.
const MAX_RECORD_ERRORS: usize = 1000;

/// The reply to one request, which is filled in as the outcomes of its batches become known.
pub(super) struct ProduceReply {
    response: ProduceResponse,
    reply_to: ReplyTo,
    /// False for `acks=0`.
    is_wanted: bool,
    timeout: Duration,
    unfilled: usize,
    has_error: bool,
    room_for_record_errors: usize,
    pending: Vec<(ReplySlot, PendingAck)>,
}

/// A batch's place in its request, and so in the reply.
#[derive(Clone, Copy)]
pub(super) struct ReplySlot {
    pub(super) topic: usize,
    pub(super) partition: usize,
}

impl ProduceReply {
    pub(super) fn new(
        reply_to: ReplyTo,
        keys: &[TopicKey],
        request: &ProduceRequest,
        timeout: Duration,
    ) -> Self {
        let (mut topics, mut unfilled) = (Vec::with_capacity(keys.len()), 0);
        for (key, topic) in keys.iter().zip(&request.topic_data) {
            let blank = |index| PartitionProduceResponse::default().with_index(index);
            let partitions = topic.partition_data.iter().map(|data| blank(data.index)).collect();
            unfilled += topic.partition_data.len();
            let reply = TopicProduceResponse::default().with_partition_responses(partitions);
            // The request's own name would pin its records for as long as the reply waits.
            topics.push(match key {
                TopicKey::Name(name) => reply.with_name(name.into()),
                TopicKey::Id(id) => reply.with_topic_id(id.0),
            });
        }
        Self {
            response: ProduceResponse::default().with_responses(topics),
            reply_to,
            is_wanted: request.acks != 0,
            timeout,
            unfilled,
            has_error: false,
            room_for_record_errors: MAX_RECORD_ERRORS,
            pending: Vec::new(),
        }
    }

    pub(super) fn set_throttle_time(&mut self, millis: i32) {
        self.response.throttle_time_ms = millis;
    }

    pub(super) fn fill(&mut self, slot: ReplySlot, outcome: Result<Produced, ReplicaError>) {
        self.unfilled -= 1;
        match outcome {
            Ok(produced) => {
                self.set(slot, success(&produced));
                self.pending.extend(produced.pending.map(|pending| (slot, pending)));
            }
            Err(error) => self.fail(slot, &error),
        }
    }

    /// With `acks=0`, closing the connection is the only way to tell the client of a failure.
    pub(super) fn ends_connection(&self) -> bool {
        self.has_error && !self.is_wanted
    }

    pub(super) fn into_answer(mut self, client_view: &ClientView) -> Answer {
        if self.unfilled > 0 {
            // The connection ended while this request was being checked.
            return Answer::NoneOfItsOwn;
        }
        if !self.is_wanted {
            self.reply_to.count(&self.response);
            let closed = Closed::UnacknowledgedProduceFailed;
            return if self.has_error { Answer::Close(closed) } else { Answer::NoneOfItsOwn };
        }
        if self.pending.is_empty() {
            return self.encode(client_view).into();
        }
        let (deadline, client_view) = (Instant::now() + self.timeout, client_view.clone());
        Answer::Later(Box::pin(async move {
            for (slot, pending) in std::mem::take(&mut self.pending) {
                if let Err(error) = pending.wait(deadline).await {
                    self.fail(slot, &error);
                }
            }
            self.encode(&client_view)
        }))
    }

    fn fail(&mut self, slot: ReplySlot, error: &ReplicaError) {
        self.has_error = true;
        let reply = refusal(error, &mut self.room_for_record_errors);
        self.set(slot, reply);
    }

    fn set(&mut self, slot: ReplySlot, reply: PartitionProduceResponse) {
        let place = &mut self.response.responses[slot.topic].partition_responses[slot.partition];
        *place = reply.with_index(place.index);
    }

    fn encode(mut self, client_view: &ClientView) -> Result<Reply, FrameError> {
        name_new_leaders(&mut self.response, self.reply_to.version, || client_view.nodes());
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
fn refusal(error: &ReplicaError, room: &mut usize) -> PartitionProduceResponse {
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
