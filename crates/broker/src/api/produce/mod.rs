//! Produce: appends one batch to each of several partitions.
//!
//! Small requests that arrive together are checked one by one, and appended together. The next
//! request starts as soon as they are, so that several can wait for replication at once. With
//! `acks=0` there is no reply, and a failure closes the connection.

mod reply;

use std::sync::Arc;

use bytes::Bytes;
use kafka_protocol::messages::produce_request::TopicProduceData;
use kafka_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};
use klamm_metadata::QuotaKind;
use klamm_protocol::TopicId;
use klamm_replication::{Acks, Burst, Produce, ReplicaError, TopicKey, TxnCheck};
use klamm_security::acl::{Operation, Resource};

use super::Context;
use super::access::replica_error;
use super::shared::{Viewpoint, millis, topic_key};
use crate::network::{Answer, Client};
use crate::services::Services;
use crate::transactions::{Dialect, Writer};
use reply::{Draft, MAX_RECORD_ERRORS, refusal};

/// From this version on, a transactional batch adds its partition to the transaction.
const FIRST_V2: i16 = 12;
/// The most requests that are appended together.
const MAX_BURST: usize = 16;

/// A connection's produces that have been checked, and not yet appended.
#[derive(Default)]
pub(crate) struct Checked {
    batches: Burst,
    drafts: Vec<Draft>,
}

pub(super) async fn handle(context: &Context<'_>, request: ProduceRequest) -> Answer {
    let (acks, timeout) = (request.acks, millis(request.timeout_ms));
    // A transaction's next batch needs no word with the coordinator once this one is in the log.
    let may_wait = context.client.has_produce_next() && request.transactional_id.is_none();
    let partitions = request.topic_data.iter().flat_map(|topic| &topic.partition_data);
    let bytes = partitions.flat_map(|partition| &partition.records).map(Bytes::len).sum();
    let mut checked = context.client.checked.lock().take().unwrap_or_default();
    let mut response = check_all(context, request, &mut checked.batches).await;
    let throttle_time = context.throttle_bytes(QuotaKind::Produce, bytes);
    response.throttle_time_ms = throttle_time;
    checked.drafts.push(Draft { response, acks, timeout, reply_to: context.reply_to() });
    if may_wait && throttle_time == 0 && checked.drafts.len() < MAX_BURST {
        *context.client.checked.lock() = Some(checked);
        return Answer::Never;
    }
    checked.append(&Viewpoint::of(context.services, context.client)).await
}

/// Answers the produces that were left for a request that has ended the connection instead.
pub(crate) async fn append_checked(services: &Arc<Services>, client: &Client) -> Answer {
    let checked = client.checked.lock().take().unwrap_or_default();
    checked.append(&Viewpoint::of(services, client)).await
}

impl Checked {
    /// Answers every request, in order.
    async fn append(self, viewpoint: &Viewpoint) -> Answer {
        let mut outcomes = self.batches.finish().await;
        self.drafts.into_iter().map(|draft| draft.answer(&mut outcomes, viewpoint)).collect()
    }
}

/// The reply for a batch that has joined `burst` is left blank.
async fn check_all(
    context: &Context<'_>,
    request: ProduceRequest,
    burst: &mut Burst,
) -> ProduceResponse {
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

    let (mut responses, mut room_for_errors) =
        (Vec::with_capacity(topics.len()), MAX_RECORD_ERRORS);
    for (key, topic) in keys.iter().zip(topics) {
        let mut replies = Vec::with_capacity(topic.partition_data.len());
        for data in topic.partition_data {
            let joined = async {
                let records = data.records.unwrap_or_default();
                let check = checks.next().unwrap_or(Ok(TxnCheck::NotTransactional));
                permitted.map_err(replica_error)?;
                context.authorize_topic(Operation::Write, key)?;
                let acks = Acks::from_wire(request.acks).map_err(|invalid| {
                    let unknown = replicas.get(key, data.index).err();
                    unknown.filter(ReplicaError::is_unknown_partition).unwrap_or(invalid)
                })?;
                let produce = Produce { records, acks, accepts_zstd: version >= 7, check: check? };
                replicas.produce(key, data.index, produce, burst).await
            };
            let reply = match joined.await {
                Ok(()) => PartitionProduceResponse::default(),
                Err(error) => refusal(&error, &mut room_for_errors),
            };
            replies.push(reply.with_index(data.index));
        }
        let reply = TopicProduceResponse::default().with_partition_responses(replies);
        // The request's own name would pin its records for as long as the reply waits.
        responses.push(match key {
            TopicKey::Name(name) => reply.with_name(name.into()),
            TopicKey::Id(id) => reply.with_topic_id(id.0),
        });
    }
    ProduceResponse::default().with_responses(responses)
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
