//! The records of `__transaction_state`, in Kafka's formats.
//!
//! Both versions of the value are read. Version 0, which every Kafka reads, is written unless the
//! transaction is v2: that needs the tagged fields of version 1.

use std::collections::BTreeSet;
use std::time::Duration;

use klamm_coordinator::codec::{Malformed, Reader, StateRecord, TooLong, Writer};
use klamm_protocol::records::TxnProtocol;
use klamm_protocol::{ProducerId, Timestamp, TopicName, TopicPartition};

use crate::transaction::{Producer, State, Transaction, TransactionalId, by_topic};

const KEY_TYPE: i16 = 0;

/// The newest version of the value, and the first flexible one.
const FLEXIBLE: i16 = 1;

const PREVIOUS_ID_TAG: usize = 0;
const NEXT_ID_TAG: usize = 1;
const PROTOCOL_TAG: usize = 2;

/// The level of the `transaction.version` feature that stands for [`TxnProtocol::V2`].
const V2: i16 = 2;

/// A transactional id and all that is known about it, which is `None` in a tombstone.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Record(pub(crate) TransactionalId, pub(crate) Option<Transaction>);

impl StateRecord for Record {
    fn encode_key(&self, key: &mut Writer) -> Result<(), TooLong> {
        key.i16(KEY_TYPE);
        key.string(&self.0)
    }

    fn encode_value(&self, value: &mut Writer) -> Result<(), TooLong> {
        self.1.as_ref().map_or(Ok(()), |transaction| encode(transaction, value))
    }

    fn decode(mut key: Reader, mut value: Option<Reader>) -> Result<Option<Self>, Malformed> {
        let version = value.as_mut().map_or(Ok(0), |value| value.version(FLEXIBLE))?;
        if key.i16()? != KEY_TYPE || !(0..=FLEXIBLE).contains(&version) {
            return Ok(None);
        }
        Ok(Some(Self(key.string()?.into(), value.map(decode).transpose()?)))
    }
}

fn encode(transaction: &Transaction, value: &mut Writer) -> Result<(), TooLong> {
    value.version(if transaction.protocol == TxnProtocol::V2 { FLEXIBLE } else { 0 }, FLEXIBLE);
    value.i64(transaction.producer.id.0);
    value.i16(transaction.producer.epoch.0);
    value.i32(transaction.timeout.as_millis().try_into().map_err(|_| TooLong)?);
    value.i8(State::ALL.iter().take_while(|&&state| state != transaction.state).count() as i8);
    encode_partitions(transaction, value)?;
    value.i64(transaction.updated.0);
    value.i64(transaction.started.0);
    let ids = [(PREVIOUS_ID_TAG, transaction.previous_id), (NEXT_ID_TAG, transaction.next_id)];
    let ids = ids.into_iter().filter_map(|(tag, id)| Some((tag, id?.0.to_be_bytes().to_vec())));
    let fields: Vec<_> = ids.chain([(PROTOCOL_TAG, V2.to_be_bytes().to_vec())]).collect();
    value.tagged_fields(&fields);
    Ok(())
}

fn encode_partitions(transaction: &Transaction, value: &mut Writer) -> Result<(), TooLong> {
    if transaction.state == State::Empty {
        value.null_array();
        return Ok(());
    }
    let topics = by_topic(&transaction.partitions);
    value.count(topics.len())?;
    for (topic, partitions) in topics {
        value.string(topic)?;
        value.count(partitions.len())?;
        partitions.into_iter().for_each(|partition| value.i32(partition));
        value.tagged_fields(&[]);
    }
    Ok(())
}

fn decode(mut value: Reader) -> Result<Transaction, Malformed> {
    let state = |id: i8| State::ALL.get(usize::try_from(id).ok()?).copied();
    let mut transaction = Transaction {
        producer: Producer::from_wire(value.i64()?, value.i16()?),
        timeout: Duration::from_millis(value.i32()?.try_into().map_err(|_| Malformed::OutOfRange)?),
        state: state(value.i8()?).ok_or(Malformed::OutOfRange)?,
        partitions: decode_partitions(&mut value)?,
        updated: Timestamp(value.i64()?),
        started: Timestamp(value.i64()?),
        before_bump: None,
        previous_id: None,
        next_id: None,
        protocol: TxnProtocol::Classic,
    };
    value.tagged_fields(|tag, mut field| {
        match tag {
            PREVIOUS_ID_TAG => transaction.previous_id = ProducerId::from_wire(field.i64()?),
            NEXT_ID_TAG => transaction.next_id = ProducerId::from_wire(field.i64()?),
            PROTOCOL_TAG if field.i16()? >= V2 => transaction.protocol = TxnProtocol::V2,
            _ => {}
        }
        Ok(())
    })?;
    Ok(transaction)
}

fn decode_partitions(value: &mut Reader) -> Result<BTreeSet<TopicPartition>, Malformed> {
    let mut partitions = BTreeSet::new();
    for _ in 0..value.nullable_count()?.unwrap_or(0) {
        let topic = TopicName::from(value.string()?);
        for _ in 0..value.count()? {
            partitions.insert(TopicPartition::new(topic.clone(), value.i32()?));
        }
        value.skip_tagged_fields()?;
    }
    Ok(partitions)
}

/// Decodes a record as a load does.
#[cfg(feature = "testing")]
pub fn decode_record(
    key: Reader,
    value: Option<Reader>,
) -> Result<Option<impl StateRecord + use<>>, Malformed> {
    Record::decode(key, value)
}
