//! `klamm-bench consume`.
//!
//! Every stored batch has the same shape, so each fetch's offset is known in advance, and its size
//! limit ends exactly at a batch: every broker must send the same number of bytes.

use bytes::Bytes;
use klamm_protocol::frame::decode_response;
use klamm_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use klamm_protocol::messages::{FetchRequest, TopicName};

use crate::batches::BatchOptions;
use crate::error::Result;
use crate::frames::{VERSION, encode};
use crate::link::check_code;
use crate::load::Load;

/// With 256 KiB batches, the 1 MiB that stock consumers ask of a partition.
const BATCHES_PER_FETCH: usize = 4;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    batch_options: BatchOptions,
    /// The batches that each partition holds.
    #[arg(long, value_parser = clap::value_parser!(u32).range(BATCHES_PER_FETCH as i64..))]
    stored: u32,
}

pub(crate) async fn run(Options { load, batch_options, stored }: Options) -> Result<()> {
    let size = batch_options.batches()[0].len() * BATCHES_PER_FETCH;
    let count = batch_options.records * BATCHES_PER_FETCH;
    let script = |topic: &TopicName, partition| {
        let offsets = (0..stored as usize / BATCHES_PER_FETCH).map(|fetch| (fetch * count) as i64);
        offsets.map(|offset| encode(&request(topic, partition, offset, size), VERSION)).collect()
    };
    let check = move |reply| match records(reply)?.len() {
        found if found == size => Ok(()),
        found => Err(format!("a fetch returned {found} bytes, not {size}").into()),
    };
    load.run(count, script, check).await
}

pub(crate) fn request(topic: &TopicName, partition: i32, offset: i64, size: usize) -> FetchRequest {
    let partition = FetchPartition::default()
        .with_partition(partition)
        .with_fetch_offset(offset)
        .with_partition_max_bytes(size as i32);
    let topic = FetchTopic::default().with_topic(topic.clone()).with_partitions(vec![partition]);
    FetchRequest::default().with_max_wait_ms(500).with_min_bytes(1).with_topics(vec![topic])
}

/// What was fetched, unless the reply is an error.
pub(crate) fn records(reply: Bytes) -> Result<Bytes> {
    let (_, reply) = decode_response::<FetchRequest>(reply, VERSION)?;
    check_code(reply.error_code)?;
    let partition = reply.responses.first().and_then(|topic| topic.partitions.first());
    let partition = partition.ok_or("the reply names no partition")?;
    check_code(partition.error_code)?;
    Ok(partition.records.clone().unwrap_or_default())
}
