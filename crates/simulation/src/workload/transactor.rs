//! A transactional producer that commits, aborts, and walks away from its transactions.

use std::collections::BTreeMap;

use kafka_protocol::protocol::Request;
use klamm_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use klamm_protocol::messages::txn_offset_commit_request::{
    TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use klamm_protocol::messages::{
    AddOffsetsToTxnRequest, AddPartitionsToTxnRequest, EndTxnRequest, InitProducerIdRequest,
    TransactionalId, TxnOffsetCommitRequest,
};
use klamm_protocol::records::{TxnOutcome, TxnProtocol};
use klamm_protocol::{ErrorCode, ProducerEpoch, ProducerId};

use super::client::{Answer, Client, check_code, sleep_millis};
use super::committer;
use super::producer::{Batch, Producer, base_offset};
use crate::event::{Event, Group, Transaction, Value, Writer};
use crate::history::{next_number, record};
use crate::machine::chance::{one_in, pick};
use crate::topics::{NamedPartition, Topic};

const TRANSACTION_TIMEOUT_MS: u16 = 1500;
/// Then the producer gives up, and starts again with a new epoch.
const ATTEMPTS: usize = 8;

pub(super) fn id_of(protocol: TxnProtocol) -> &'static str {
    if protocol == TxnProtocol::V2 { "v2" } else { "classic" }
}

pub(super) async fn run(mut client: Client, protocol: TxnProtocol) {
    let markers_may_be_late = client.context.scenario.faults.iter().any(|it| it.delays_requests());
    loop {
        let Ok(mut session) = Session::begin(&mut client, protocol).await else { continue };
        while session.transact().await.is_ok() {
            sleep_millis(0..=300).await;
            if protocol == TxnProtocol::Classic
                && (markers_may_be_late || session.client.has_strays)
            {
                break;
            }
        }
    }
}

/// Tries until a transaction has committed.
pub(super) async fn commit_one(client: &mut Client, protocol: TxnProtocol) {
    loop {
        if let Ok(mut session) = Session::begin(client, protocol).await
            && session.transact().await == Ok(TxnOutcome::Commit)
        {
            return;
        }
    }
}

/// From one InitProducerId to the next.
struct Session<'a> {
    client: &'a mut Client,
    protocol: TxnProtocol,
    producer: Producer,
    sequences: BTreeMap<NamedPartition, i32>,
}

impl<'a> Session<'a> {
    async fn begin(client: &'a mut Client, protocol: TxnProtocol) -> Answer<Self> {
        let request = InitProducerIdRequest::default()
            .with_transactional_id(Some(TransactionalId(id_of(protocol).into())))
            .with_transaction_timeout_ms(TRANSACTION_TIMEOUT_MS.into());
        let asked = client.ask(Topic::Transactions, (request, 4), |it| {
            check_code(
                it.error_code,
                (ProducerId(it.producer_id.0), ProducerEpoch(it.producer_epoch)),
            )
        });
        let producer = asked.await?;
        client.has_strays = false;
        Ok(Self { client, protocol, producer, sequences: BTreeMap::new() })
    }

    async fn transact(&mut self) -> Answer<TxnOutcome> {
        let (transaction, group) =
            (Transaction(next_number()), Group::Transactional(id_of(self.protocol)));
        if one_in(3) {
            committer::fetch(self.client, group).await.ok();
        }
        // One record that is kept tells the audit how the transaction ended.
        self.produce(transaction, (Topic::Kept, fastrand::i32(0..2))).await?;
        for _ in 0..fastrand::u8(..3) {
            let slot = (pick(&[Topic::Kept, Topic::Compacted, Topic::Expiring]), 0);
            self.produce(transaction, slot).await?;
        }
        let offset = one_in(2).then(|| Value(next_number()));
        if let Some(value) = offset {
            record(Event::OffsetSent { group, value, writer: Writer::In(transaction) });
            self.send_offset(group, value).await?;
        }
        match fastrand::u8(..20) {
            0 => return Err(ErrorCode::TransactionAbortable),
            1 => sleep_millis(0..=2 * u64::from(TRANSACTION_TIMEOUT_MS)).await,
            2..7 => return self.end(false).await.map(|()| TxnOutcome::Abort),
            _ => {}
        }
        record(Event::Committing(transaction));
        self.end(true).await?;
        record(Event::CommitAcknowledged(transaction));
        offset.into_iter().for_each(|value| record(Event::OffsetAcknowledged { group, value }));
        Ok(TxnOutcome::Commit)
    }

    async fn produce(&mut self, transaction: Transaction, slot: NamedPartition) -> Answer<()> {
        let mut route = self.client.route(slot).await;
        if self.protocol == TxnProtocol::Classic {
            self.add_partition(slot).await?;
        }
        let sequence = (self.producer, self.sequences.entry(slot).or_default());
        let batch = Batch::new(Writer::In(transaction), Some(sequence));
        let request = batch.request(route.partition).with_transactional_id(Some(self.id()));
        let version = self.version(11, 12);
        for _ in 0..ATTEMPTS {
            let answer = self.client.call(route.leader, request.clone(), version).await;
            match self.client.back_off_on_error(slot, answer.and_then(base_offset)).await {
                Err(error) if may_pass(error) => route = self.client.route(slot).await,
                answer => return answer.map(|base| batch.acknowledged(route.partition, base)),
            }
        }
        Err(ErrorCode::RequestTimedOut)
    }

    async fn add_partition(&mut self, (topic, index): NamedPartition) -> Answer<()> {
        let topic = AddPartitionsToTxnTopic::default()
            .with_name(topic.wire_name())
            .with_partitions(vec![index]);
        let request = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(self.id())
            .with_v3_and_below_producer_id(self.producer.0.0.into())
            .with_v3_and_below_producer_epoch(self.producer.1.0)
            .with_v3_and_below_topics(vec![topic]);
        self.insist(Topic::Transactions, (request, 3), |response| {
            let result = &response.results_by_topic_v3_and_below[0].results_by_partition[0];
            check_code(result.partition_error_code, ())
        })
        .await
    }

    async fn send_offset(&mut self, group: Group, value: Value) -> Answer<()> {
        let (id, epoch) = (self.producer.0.0.into(), self.producer.1.0);
        if self.protocol == TxnProtocol::Classic {
            let request = AddOffsetsToTxnRequest::default()
                .with_transactional_id(self.id())
                .with_producer_id(id)
                .with_producer_epoch(epoch)
                .with_group_id(group.id());
            self.insist(Topic::Transactions, (request, 3), |it| check_code(it.error_code, ()))
                .await?;
        }
        let offset =
            TxnOffsetCommitRequestPartition::default().with_committed_offset(value.0.into());
        let topic = TxnOffsetCommitRequestTopic::default()
            .with_name(group.topic().wire_name())
            .with_partitions(vec![offset]);
        let request = TxnOffsetCommitRequest::default()
            .with_transactional_id(self.id())
            .with_producer_id(id)
            .with_producer_epoch(epoch)
            .with_group_id(group.id())
            .with_topics(vec![topic]);
        self.insist(Topic::Offsets, (request, self.version(3, 5)), |response| {
            check_code(response.topics[0].partitions[0].error_code, ())
        })
        .await
    }

    async fn end(&mut self, commits: bool) -> Answer<()> {
        let request = EndTxnRequest::default()
            .with_transactional_id(self.id())
            .with_producer_id(self.producer.0.0.into())
            .with_producer_epoch(self.producer.1.0)
            .with_committed(commits);
        let ended = self.insist(Topic::Transactions, (request, self.version(3, 5)), |it| {
            check_code(
                it.error_code,
                (ProducerId(it.producer_id.0), ProducerEpoch(it.producer_epoch)),
            )
        });
        let next = ended.await?;
        if self.protocol == TxnProtocol::V2 {
            (self.producer, self.sequences) = (next, BTreeMap::new());
        }
        Ok(())
    }

    async fn insist<R: Request + Clone, T>(
        &mut self,
        topic: Topic,
        request: (R, i16),
        read: fn(R::Response) -> Answer<T>,
    ) -> Answer<T> {
        for _ in 0..ATTEMPTS {
            match self.client.ask(topic, request.clone(), read).await {
                Err(error) if may_pass(error) => {}
                answer => return answer,
            }
        }
        Err(ErrorCode::RequestTimedOut)
    }

    fn id(&self) -> TransactionalId {
        TransactionalId(id_of(self.protocol).into())
    }

    /// The version of a request says which protocol the producer follows.
    fn version(&self, classic: i16, v2: i16) -> i16 {
        if self.protocol == TxnProtocol::V2 { v2 } else { classic }
    }
}

fn may_pass(error: ErrorCode) -> bool {
    error.is_retriable() || error == ErrorCode::ConcurrentTransactions
}
