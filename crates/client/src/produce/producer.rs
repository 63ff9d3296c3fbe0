//! Writes a stream of records to one topic, each once and in order.
//!
//! A partition has one batch in flight, and a batch is sent again unchanged until a leader decides
//! on it. Its sequence number lets a new leader see that it already has the batch.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::messages::InitProducerIdRequest;
use klamm_protocol::records::{BatchBuilder, Compression};
use klamm_protocol::{ErrorCode, ProducerEpoch, ProducerId, TopicName, TopicPartition};
use tokio::time::Instant;

use super::transaction::Transactions;
use super::{ALL_REPLICAS, NewRecord, partition_for_key};
use crate::error::only;
use crate::{Client, Error, Result, Topic};

/// Before compression. It is halved whenever a topic finds a batch too large.
const FIRST_BATCH_SIZE: usize = 512 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// `acks=all` with sequence numbers.
    Idempotent,
    AllReplicas,
    LeaderOnly,
}

#[derive(Clone, Copy, Debug)]
pub struct ProducerOptions {
    pub delivery: Delivery,
    pub compression: Compression,
    /// Records without a key stay with one partition for this many bytes.
    pub sticky_bytes: usize,
    /// How long to wait for the topic.
    pub max_block: Duration,
    pub metadata_max_age: Duration,
}

pub struct Producer {
    client: Client,
    name: TopicName,
    options: ProducerOptions,
    topic: Topic,
    described: Instant,
    identity: Option<(ProducerId, ProducerEpoch)>,
    transactions: Option<Transactions>,
    next_sequences: HashMap<i32, i32>,
    batch_size: usize,
    /// Where records without a key go, and how many more bytes of them.
    sticky: (i32, usize),
}

type Queues = BTreeMap<TopicPartition, VecDeque<NewRecord>>;

impl Producer {
    /// Lets the broker create the topic. A batch is tried for as long as the client's patience.
    pub async fn start(client: Client, name: TopicName, options: ProducerOptions) -> Result<Self> {
        let mut producer = Self::without_identity(client, name, options).await?;
        if options.delivery == Delivery::Idempotent {
            let client = &producer.client;
            producer.identity = Some(client.retry(|| new_identity(client)).await?);
        }
        Ok(producer)
    }

    /// As [`Self::start`]. It fences the id's last producer, and all that it sends is in a
    /// transaction until [`Self::commit`].
    pub async fn start_transactional(
        client: Client,
        name: TopicName,
        options: ProducerOptions,
        id: &str,
        transaction_timeout: Duration,
    ) -> Result<Self> {
        if options.delivery != Delivery::Idempotent {
            return Err(Error::Malformed("Transactions need acks=all and idempotence.".into()));
        }
        let mut producer = Self::without_identity(client, name, options).await?;
        let identity = producer.client.fence_producer(id, transaction_timeout).await?;
        producer.identity = Some(identity);
        producer.transactions = Some(Transactions::new(id, identity));
        Ok(producer)
    }

    async fn without_identity(
        client: Client,
        name: TopicName,
        options: ProducerOptions,
    ) -> Result<Self> {
        let topic = await_topic(&client, &name, options.max_block).await?;
        Ok(Self {
            client,
            name,
            options,
            topic,
            described: Instant::now(),
            identity: None,
            transactions: None,
            next_sequences: HashMap::new(),
            batch_size: FIRST_BATCH_SIZE,
            sticky: (0, 0),
        })
    }

    /// Returns once the records are written, with those that the topic finds too large. After an
    /// error some may have been written, and the producer has to be dropped.
    pub async fn send(&mut self, records: Vec<NewRecord>) -> Result<Vec<NewRecord>> {
        if self.described.elapsed() >= self.options.metadata_max_age {
            self.topic = await_topic(&self.client, &self.name, self.options.max_block).await?;
            self.described = Instant::now();
        }
        let mut shares = BTreeMap::<i32, VecDeque<NewRecord>>::new();
        for record in records {
            shares.entry(self.place(&record)).or_default().push_back(record);
        }
        if let Some(transactions) = &mut self.transactions {
            transactions.add(&self.client, &self.name, shares.keys().copied().collect()).await?;
        }
        let named = |(index, queue)| (TopicPartition::new(self.name.clone(), index), queue);
        let mut queues: Queues = shares.into_iter().map(named).collect();
        let mut too_large = Vec::new();
        while !queues.is_empty() {
            self.send_round(&mut queues, &mut too_large).await?;
            queues.retain(|_, queue| !queue.is_empty());
        }
        Ok(too_large)
    }

    /// Commits the open transaction, if there is one.
    pub async fn commit(&mut self) -> Result<()> {
        let Some(transactions) = &mut self.transactions else { return Ok(()) };
        transactions.commit(&self.client).await
    }

    fn place(&mut self, record: &NewRecord) -> i32 {
        if let Some(key) = &record.key {
            return partition_for_key(key, self.topic.partitions.len()) as i32;
        }
        if self.sticky.1 == 0 {
            self.sticky = (self.topic.any_led_partition(), self.options.sticky_bytes);
        }
        self.sticky.1 = self.sticky.1.saturating_sub(record.size());
        self.sticky.0
    }

    /// Sends a batch from the front of each queue, and takes off what was decided.
    async fn send_round(
        &mut self,
        queues: &mut Queues,
        too_large: &mut Vec<NewRecord>,
    ) -> Result<()> {
        let (mut batches, mut counts) = (BTreeMap::new(), Vec::new());
        for (partition, queue) in queues.iter() {
            let (batch, count) = self.build(partition.partition, queue);
            batches.insert(partition.clone(), batch);
            counts.push(count);
        }
        let acks = if self.options.delivery == Delivery::LeaderOnly { 1 } else { ALL_REPLICAS };
        let id = self.transactions.as_ref().map(|transactions| transactions.id.as_str());
        let results = self.client.append(&batches, acks, id).await.into_values();
        let halved = self.batch_size / 2;
        for (((partition, queue), count), result) in queues.iter_mut().zip(counts).zip(results) {
            match result.as_ref().err().and_then(Error::code) {
                Some(ErrorCode::MessageTooLarge | ErrorCode::RecordListTooLarge) if count > 1 => {
                    self.batch_size = halved;
                }
                Some(ErrorCode::MessageTooLarge | ErrorCode::RecordListTooLarge) => {
                    too_large.extend(queue.pop_front());
                }
                _ => {
                    result?;
                    queue.drain(..count);
                    let next = self.next_sequences.entry(partition.partition).or_default();
                    *next = next.wrapping_add(count as i32) & i32::MAX;
                }
            }
        }
        Ok(())
    }

    /// A batch of the first records of `queue`, and how many it holds.
    fn build(&self, partition: i32, queue: &VecDeque<NewRecord>) -> (Bytes, usize) {
        let mut batch = BatchBuilder::new(self.options.compression, queue[0].timestamp);
        if let Some((id, epoch)) = self.identity {
            let sequence = self.next_sequences.get(&partition).copied().unwrap_or(0);
            batch = batch.producer(id, epoch, sequence);
        }
        if self.transactions.is_some() {
            batch = batch.transactional();
        }
        let mut count = 0;
        for record in queue {
            if count > 0 && batch.size() + record.size() > self.batch_size {
                break;
            }
            record.add_to(&mut batch);
            count += 1;
        }
        (batch.finish().to_vec().into(), count)
    }
}

/// Someone else may be about to create the topic, so its absence is waited out.
async fn await_topic(client: &Client, name: &TopicName, max_block: Duration) -> Result<Topic> {
    let attempt = || async {
        let topic = only(client.ask_metadata(Some(std::slice::from_ref(name)), true).await?.topics);
        topic.map_err(|error| match error.code() {
            Some(ErrorCode::UnknownTopicOrPartition | ErrorCode::LeaderNotAvailable) => {
                let waited = max_block.as_millis();
                let message = format!("Topic {name} not present in metadata after {waited} ms.");
                Error::Refused { code: ErrorCode::LeaderNotAvailable, message: Some(message) }
            }
            _ => error,
        })
    };
    client.with_patience(max_block).retry(attempt).await
}

async fn new_identity(client: &Client) -> Result<(ProducerId, ProducerEpoch)> {
    let request = InitProducerIdRequest::default()
        .with_transactional_id(None)
        .with_transaction_timeout_ms(i32::MAX);
    let reply = client.send_to_any(&request).await?;
    Error::check(reply.error_code)?;
    Ok((ProducerId(reply.producer_id.0), ProducerEpoch(reply.producer_epoch)))
}
