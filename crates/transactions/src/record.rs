//! The records of `__transaction_state`, in Kafka's formats.
//!
//! Both versions of the value are read. Version 0, which every Kafka reads, is written unless the
//! transaction is v2: that needs the tagged fields of version 1.

use std::time::Duration;

use klamm_coordinator::{RawRecord, StateRecord};
use klamm_protocol::messages::transaction_state::{
    TransactionLogKey, TransactionLogValue, TransactionTopic,
};
use klamm_protocol::messages::{Malformed, Stored, TooLong, text};
use klamm_protocol::records::TxnProtocol;
use klamm_protocol::{ProducerId, Timestamp, TopicName, TopicPartition};

use crate::transaction::{Producer, State, Transaction, TransactionalId, by_topic};

const KEY_TYPE: i16 = 0;

/// A transactional id and all that is known about it, which is `None` in a tombstone.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Record(pub(crate) TransactionalId, pub(crate) Option<Transaction>);

impl StateRecord for Record {
    fn encode(&self, out: &mut RawRecord) -> Result<(), TooLong> {
        out.set_key(KEY_TYPE, &TransactionLogKey { transactional_id: text(&self.0) })?;
        let Some(transaction) = &self.1 else { return Ok(()) };
        let version = if transaction.protocol == TxnProtocol::V2 { 1 } else { 0 };
        out.set_value(version, &to_value(transaction)?)
    }

    fn decode(raw: &RawRecord) -> Result<Option<Self>, Malformed> {
        let Some(key) = TransactionLogKey::read(&raw.key)? else { return Ok(None) };
        let id = key.transactional_id.as_str().into();
        Ok(raw.value(from_value)?.map(|transaction| Self(id, transaction)))
    }
}

fn to_value(transaction: &Transaction) -> Result<TransactionLogValue, TooLong> {
    let topics = by_topic(&transaction.partitions).into_iter();
    let topics =
        topics.map(|(topic, partition_ids)| TransactionTopic { topic: text(topic), partition_ids });
    let status = State::ALL.iter().take_while(|&&state| state != transaction.state).count();
    Ok(TransactionLogValue {
        producer_id: transaction.producer.id.0,
        producer_epoch: transaction.producer.epoch.0,
        transaction_timeout_ms: transaction.timeout.as_millis().try_into().map_err(|_| TooLong)?,
        transaction_status: status as i8,
        transaction_partitions: (transaction.state != State::Empty).then(|| topics.collect()),
        transaction_last_update_timestamp_ms: transaction.updated.0,
        transaction_start_timestamp_ms: transaction.started.0,
        previous_producer_id: ProducerId::to_wire(transaction.previous_id),
        next_producer_id: ProducerId::to_wire(transaction.next_id),
        client_transaction_version: transaction.protocol.level().into(),
    })
}

fn from_value(value: TransactionLogValue) -> Result<Transaction, Malformed> {
    let partitions = value.transaction_partitions.iter().flatten().flat_map(|topic| {
        let name = TopicName::from(topic.topic.as_str());
        topic.partition_ids.iter().map(move |&index| TopicPartition::new(name.clone(), index))
    });
    let status = usize::try_from(value.transaction_status).map_err(|_| Malformed::OutOfRange)?;
    let timeout = value.transaction_timeout_ms.try_into().map_err(|_| Malformed::OutOfRange)?;
    Ok(Transaction {
        producer: Producer::from_wire(value.producer_id, value.producer_epoch),
        timeout: Duration::from_millis(timeout),
        state: *State::ALL.get(status).ok_or(Malformed::OutOfRange)?,
        partitions: partitions.collect(),
        updated: Timestamp(value.transaction_last_update_timestamp_ms),
        started: Timestamp(value.transaction_start_timestamp_ms),
        before_bump: None,
        previous_id: ProducerId::from_wire(value.previous_producer_id),
        next_id: ProducerId::from_wire(value.next_producer_id),
        protocol: TxnProtocol::at_level(value.client_transaction_version),
    })
}

/// Decodes a record as a load does.
#[cfg(feature = "testing")]
pub fn decode_record(raw: &RawRecord) -> Result<Option<impl StateRecord + use<>>, Malformed> {
    Record::decode(raw)
}
