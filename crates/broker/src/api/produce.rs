//! Produce: appends one batch to each of several partitions.
//!
//! The next request starts as soon as these have appended, so that several can wait for
//! replication together. With `acks=0` there is no reply, and a failure closes the connection.

use std::collections::BTreeMap;

use bytes::Bytes;
use kafka_protocol::messages::produce_request::TopicProduceData;
use kafka_protocol::messages::produce_response::{
    BatchIndexAndErrorMessage, LeaderIdAndEpoch, NodeEndpoint, PartitionProduceResponse,
    TopicProduceResponse,
};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};
use klamm_metadata::QuotaKind;
use klamm_protocol::records::Budget;
use klamm_protocol::{ErrorCode, Timestamp, TopicId};
use klamm_replication::{Acks, Commit, Produce, Produced, ReplicaError, TopicKey, TxnCheck};
use klamm_security::acl::{Operation, Resource};
use tokio::time::Instant;

use super::Context;
use super::access::replica_error;
use super::shared::{Nodes, Viewpoint, millis, topic_key};
use crate::network::{Answer, Closed};
use crate::transactions::{Dialect, Writer};

/// From this version on, a transactional batch adds its partition to the transaction.
const FIRST_V2: i16 = 12;
/// The most faulty records that a whole reply lists. A hundred compressed bytes can hold as many.
const MAX_RECORD_ERRORS: usize = 1000;

/// A batch that waits for its replicas, and its place in the response.
struct Awaited {
    topic: usize,
    partition: usize,
    commit: Commit,
}

pub(super) async fn handle(context: &Context<'_>, request: ProduceRequest) -> Answer {
    let (acks, timeout) = (request.acks, millis(request.timeout_ms));
    let partitions = request.topic_data.iter().flat_map(|topic| &topic.partition_data);
    let bytes = partitions.flat_map(|partition| &partition.records).map(Bytes::len).sum();
    let (mut response, awaited) = append_all(context, request).await;
    response.throttle_time_ms = context.throttle_bytes(QuotaKind::Produce, bytes);
    let envelope = context.envelope();
    if acks == 0 {
        envelope.count(&response);
        let mut partitions = response.responses.iter().flat_map(|it| &it.partition_responses);
        let failed = partitions.any(|partition| partition.error_code != 0);
        return if failed {
            Answer::Close(Closed::UnacknowledgedProduceFailed)
        } else {
            Answer::Never
        };
    }
    if awaited.is_empty() {
        name_new_leaders(&mut response, envelope.version, || Nodes::of(context));
        return envelope.seal(&response, Vec::new()).into();
    }
    let (deadline, viewpoint) = (Instant::now() + timeout, Viewpoint::of(context));
    Answer::Later(Box::pin(async move {
        for Awaited { topic, partition, commit } in awaited {
            if let Err(error) = commit.wait_until(deadline).await {
                let reply = &mut response.responses[topic].partition_responses[partition];
                *reply = failure(&error).with_index(reply.index);
            }
        }
        name_new_leaders(&mut response, envelope.version, || viewpoint.nodes());
        envelope.seal(&response, Vec::new())
    }))
}

async fn append_all(
    context: &Context<'_>,
    request: ProduceRequest,
) -> (ProduceResponse, Vec<Awaited>) {
    let (replicas, version) = (&context.services.replicas, context.version);
    let topics = request.topic_data;
    let keys: Vec<TopicKey> =
        topics.iter().map(|it| topic_key(version, &it.name, TopicId(it.topic_id))).collect();
    let partitions = keys.iter().zip(&topics).flat_map(|(key, topic)| {
        topic.partition_data.iter().map(move |partition| (key, partition.index))
    });
    replicas.catch_up_for(partitions).await;
    let id = request.transactional_id.as_ref();
    let permitted =
        id.map_or(Ok(()), |id| context.authorize(Operation::Write, Resource::TransactionalId(id)));
    let mut checks = match id.filter(|_| permitted.is_ok()) {
        Some(id) => Box::pin(admit(context, id, &keys, &topics)).await.into_iter(),
        None => <_>::default(),
    };

    let (mut responses, mut awaited) = (Vec::with_capacity(topics.len()), Vec::new());
    let (mut budget, mut room_for_errors) = (Budget::REACTOR, MAX_RECORD_ERRORS);
    for (key, topic) in keys.iter().zip(topics) {
        let mut replies = Vec::with_capacity(topic.partition_data.len());
        for data in topic.partition_data {
            let produced = async {
                let records = data.records.unwrap_or_default();
                let check = checks.next().unwrap_or(Ok(TxnCheck::NotTransactional));
                permitted.map_err(replica_error)?;
                context.authorize_topic(Operation::Write, key)?;
                let acks = Acks::from_wire(request.acks).map_err(|invalid| {
                    let unknown = replicas.get(key, data.index).err();
                    unknown.filter(ReplicaError::is_unknown_partition).unwrap_or(invalid)
                })?;
                let produce = Produce { records, acks, accepts_zstd: version >= 7, check: check? };
                replicas.produce(key, data.index, produce, &mut budget).await
            };
            let reply = produced.await.map_or_else(
                |error| {
                    failure(&error).with_record_errors(record_errors(&error, &mut room_for_errors))
                },
                |mut produced| {
                    let (topic, partition) = (responses.len(), replies.len());
                    awaited.extend(produced.commit.take().map(|commit| Awaited {
                        topic,
                        partition,
                        commit,
                    }));
                    success(&produced)
                },
            );
            replies.push(reply.with_index(data.index));
        }
        let reply = TopicProduceResponse::default().with_partition_responses(replies);
        // The request's own name would pin its records for as long as the reply waits.
        responses.push(match key {
            TopicKey::Name(name) => reply.with_name(name.into()),
            TopicKey::Id(id) => reply.with_topic_id(id.0),
        });
    }
    (ProduceResponse::default().with_responses(responses), awaited)
}

/// What each batch of a transactional producer must pass, in the request's order.
async fn admit(
    context: &Context<'_>,
    transactional_id: &str,
    keys: &[TopicKey],
    topics: &[TopicProduceData],
) -> Vec<Result<TxnCheck, ReplicaError>> {
    let mut batches = Vec::new();
    for (key, topic) in keys.iter().zip(topics) {
        // A topic that will be refused must not join the transaction.
        let is_permitted = context.authorize_topic(Operation::Write, key).is_ok();
        batches.extend(topic.partition_data.iter().map(|it| {
            (key, it.index, it.records.as_deref().filter(|_| is_permitted).unwrap_or_default())
        }));
    }
    let writer = Writer {
        transactional_id,
        dialect: Dialect::of(context.version, FIRST_V2, context.services),
    };
    context.services.verifier.admit_batches(writer, &batches).await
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

/// As many of the records at fault as the reply has `room` for.
fn record_errors(error: &ReplicaError, room: &mut usize) -> Vec<BatchIndexAndErrorMessage> {
    let ReplicaError::Batch(invalid) = error else { return Vec::new() };
    let listed = invalid.record_errors().iter().take(*room).map(|record| {
        BatchIndexAndErrorMessage::default()
            .with_batch_index(record.index)
            .with_batch_index_error_message(Some(record.fault.to_string().into()))
    });
    *room -= listed.len();
    listed.collect()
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
