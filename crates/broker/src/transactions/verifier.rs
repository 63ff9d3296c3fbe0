//! Lets a write open a transaction in a partition only with its coordinator's consent (KIP-890).
//!
//! A classic producer must have added the partition already. For one of v2, asking adds it. Later
//! writes of the transaction, and all others, do not reach the coordinator.

use std::sync::Arc;

use kafka_protocol::messages::add_partitions_to_txn_request::{
    AddPartitionsToTxnTopic, AddPartitionsToTxnTransaction,
};
use kafka_protocol::messages::{AddPartitionsToTxnRequest, AddPartitionsToTxnResponse};
use kafka_protocol::protocol::StrBytes;
use klamm_metadata::Cluster;
use klamm_protocol::records::{BatchBuilder, BatchHeader, Compression, TxnProtocol};
use klamm_protocol::{BrokerId, ErrorCode, Timestamp, TopicName, TopicPartition};
use klamm_replication::{Replica, ReplicaError, Replicas, TopicKey, TxnCheck};
use klamm_transactions::{Outcomes, Producer, TransactionCoordinator, by_topic};

use super::courier::{Courier, Errand};
use super::{Dialect, leader_of};
use crate::coordinators::home_of;

/// The sender of a transactional write.
#[derive(Clone, Copy)]
pub(crate) struct Writer<'a> {
    pub(crate) transactional_id: &'a str,
    pub(crate) dialect: Dialect,
}

pub(crate) struct Verifier {
    id: BrokerId,
    cluster: Cluster,
    replicas: Arc<Replicas>,
    coordinator: Arc<TransactionCoordinator>,
    courier: Courier<AddPartitionsToTxnTransaction>,
}

impl Verifier {
    pub(crate) fn new(
        id: BrokerId,
        cluster: &Cluster,
        replicas: &Arc<Replicas>,
        coordinator: &Arc<TransactionCoordinator>,
    ) -> Self {
        let (cluster, replicas) = (cluster.clone(), replicas.clone());
        let (coordinator, courier) = (coordinator.clone(), Courier::new(replicas.clone()));
        Self { id, cluster, replicas, coordinator, courier }
    }

    /// For each batch of a Produce, why it is refused or what its append must check.
    pub(crate) async fn admit_batches(
        &self,
        writer: Writer<'_>,
        batches: &[(&TopicKey, i32, &[u8])],
    ) -> Vec<Result<TxnCheck, ReplicaError>> {
        let (mut checks, mut sole_producer) = (Vec::with_capacity(batches.len()), None);
        let (mut places, mut partitions) = (Vec::new(), Vec::new());
        for (place, &batch) in batches.iter().enumerate() {
            let begun = self.begin_batch(writer, batch, &mut sole_producer);
            checks.push(begun.map(|(check, unconfirmed)| {
                if let Some(partition) = unconfirmed {
                    places.push(place);
                    partitions.push(partition);
                }
                check
            }));
        }
        let Some(producer) = sole_producer.filter(|_| !places.is_empty()) else { return checks };
        let outcomes = self.ask(writer, producer, &partitions).await;
        for (place, outcome) in places.into_iter().zip(outcomes) {
            if let Err(code) = outcome {
                checks[place] = Err(ReplicaError::Unconfirmed(writer.dialect.for_produce(code)));
            }
        }
        checks
    }

    /// A batch's check, and its partition if the coordinator has yet to consent.
    fn begin_batch(
        &self,
        writer: Writer<'_>,
        (topic, partition, records): (&TopicKey, i32, &[u8]),
        sole_producer: &mut Option<Producer>,
    ) -> Result<(TxnCheck, Option<TopicPartition>), ReplicaError> {
        // What is wrong with any other batch is for its validation to say.
        let Some((header, producer)) = transactional(records) else {
            return Ok((TxnCheck::NotTransactional, None));
        };
        if *sole_producer.get_or_insert(producer) != producer {
            return Err(ReplicaError::Unconfirmed(ErrorCode::InvalidProducerIdMapping.into()));
        }
        let replica = self.replicas.get(topic, partition)?;
        if replica.partition().topic.is_internal() {
            return Err(ReplicaError::InternalTopic);
        }
        let check = self.begin(writer, &replica, &header)?;
        let unconfirmed = needs_consent(&check).then(|| replica.partition().clone());
        Ok((check, unconfirmed))
    }

    /// Why a TxnOffsetCommit is refused, or what the group coordinator must check as it commits.
    pub(crate) async fn admit_offsets(
        &self,
        writer: Writer<'_>,
        producer: Producer,
        group_id: &str,
    ) -> Result<impl FnOnce() -> Result<(), ErrorCode> + use<>, ErrorCode> {
        let header = offsets_header(producer).ok_or(ErrorCode::InvalidProducerIdMapping)?;
        let home = home_of(&self.cluster.image(), TopicName::CONSUMER_OFFSETS, group_id);
        let home = home.ok_or(ErrorCode::NotCoordinator)?;
        let replica = self.replicas.get(&TopicKey::Name(home.topic.clone()), home.partition);
        let replica = replica.map_err(for_group_client)?;
        let check = self.begin(writer, &replica, &header).map_err(for_group_client)?;
        if needs_consent(&check)
            && let [Err(code)] = self.ask(writer, producer, &[home]).await[..]
        {
            return Err(Dialect::for_offsets(code));
        }
        Ok(move || replica.check(&check, &header).map_err(for_group_client))
    }

    fn begin(
        &self,
        writer: Writer<'_>,
        replica: &Replica,
        batch: &BatchHeader,
    ) -> Result<TxnCheck, ReplicaError> {
        let protocol = writer.dialect.protocol();
        if protocol == TxnProtocol::Classic
            && !self.replicas.config().transaction_partition_verification_enable
        {
            return Ok(TxnCheck::None);
        }
        replica.begin_verification(batch, protocol).map(TxnCheck::Verified)
    }

    async fn ask(
        &self,
        writer: Writer<'_>,
        producer: Producer,
        partitions: &[TopicPartition],
    ) -> Outcomes {
        let (id, image) = (writer.transactional_id, self.cluster.image());
        let home = home_of(&image, TopicName::TRANSACTION_STATE, id);
        let same = |outcome| vec![outcome; partitions.len()];
        let outcomes = match home.and_then(|home| Some((leader_of(&image, &home)?, home))) {
            None => same(Err(ErrorCode::CoordinatorNotAvailable)),
            Some((leader, home)) if leader != self.id => {
                let deposed =
                    self.cluster.wait_for(|image| leader_of(image, &home) != Some(leader));
                let errand = to_wire(writer, producer, partitions);
                self.courier.send(leader, errand, partitions.len(), deposed).await
            }
            Some(_) if writer.dialect == Dialect::V2 => same(
                self.coordinator.add_partitions(id, producer, TxnProtocol::V2, partitions).await,
            ),
            Some(_) => self.coordinator.verify_partitions(id, producer, partitions).await,
        };
        outcomes.into_iter().map(|it| it.map_err(|code| writer.dialect.translate(code))).collect()
    }
}

fn needs_consent(check: &TxnCheck) -> bool {
    matches!(check, TxnCheck::Verified(Some(_)))
}

/// The header and the producer of a batch, if it claims to be transactional.
fn transactional(records: &[u8]) -> Option<(BatchHeader, Producer)> {
    let header = BatchHeader::parse(records).ok().filter(BatchHeader::is_transactional)?;
    header.producer().map(|(id, epoch)| (header, Producer { id, epoch }))
}

/// Stands for the batch in which the group coordinator will write a producer's offsets.
fn offsets_header(Producer { id, epoch }: Producer) -> Option<BatchHeader> {
    let batch = BatchBuilder::new(Compression::None, Timestamp::NONE);
    let mut batch = batch.producer(id, epoch, 0).transactional();
    batch.push(None, None);
    (id.0 >= 0 && epoch.0 >= 0).then(|| *batch.finish().header())
}

fn for_group_client(error: ReplicaError) -> ErrorCode {
    match error {
        ReplicaError::Log(error) => error.code(),
        _ => ErrorCode::NotCoordinator,
    }
}

fn to_wire(
    writer: Writer<'_>,
    producer: Producer,
    partitions: &[TopicPartition],
) -> AddPartitionsToTxnTransaction {
    let topics = by_topic(partitions).into_iter().map(|(topic, partitions)| {
        AddPartitionsToTxnTopic::default().with_name(topic.into()).with_partitions(partitions)
    });
    AddPartitionsToTxnTransaction::default()
        .with_transactional_id(StrBytes::from_string(writer.transactional_id.to_owned()).into())
        .with_producer_id(producer.id.0.into())
        .with_producer_epoch(producer.epoch.0)
        .with_verify_only(writer.dialect != Dialect::V2)
        .with_topics(topics.collect())
}

impl Errand for AddPartitionsToTxnTransaction {
    type Request = AddPartitionsToTxnRequest;
    const VERSION: i16 = 5;

    fn request(transactions: Vec<Self>) -> AddPartitionsToTxnRequest {
        AddPartitionsToTxnRequest::default().with_transactions(transactions)
    }

    fn codes(response: AddPartitionsToTxnResponse) -> Vec<Vec<i16>> {
        let codes = response.results_by_transaction.iter().map(|transaction| {
            let results = transaction.topic_results.iter().flat_map(|it| &it.results_by_partition);
            results.map(|it| it.partition_error_code).collect()
        });
        codes.collect()
    }
}
