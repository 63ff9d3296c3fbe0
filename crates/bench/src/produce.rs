//! `klamm-bench produce`.

use bytes::Bytes;
use klamm_protocol::frame::decode_response;
use klamm_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use klamm_protocol::messages::produce_response::PartitionProduceResponse;
use klamm_protocol::messages::{ProduceRequest, ProduceResponse, TopicName};

use crate::batches::BatchOptions;
use crate::error::Result;
use crate::frames::{VERSION, encode};
use crate::link::check_code;
use crate::load::Load;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    batch_options: BatchOptions,
}

pub(crate) async fn run(Options { load, batch_options }: Options) -> Result<()> {
    let batches = batch_options.batches();
    let script = |topic: &TopicName, partition| {
        let requests = batches.iter().map(|batch| request(topic, partition, batch.clone()));
        requests.map(|request| encode(&request, VERSION)).collect()
    };
    load.run(batch_options.records, script, |reply| base_offset(reply).map(drop)).await
}

pub(crate) fn request(topic: &TopicName, partition: i32, batch: Bytes) -> ProduceRequest {
    let partition = PartitionProduceData::default().with_index(partition).with_records(Some(batch));
    let topic =
        TopicProduceData::default().with_name(topic.clone()).with_partition_data(vec![partition]);
    ProduceRequest::default().with_acks(-1).with_timeout_ms(30_000).with_topic_data(vec![topic])
}

/// Where the batch was written, unless the reply is an error.
pub(crate) fn base_offset(reply: Bytes) -> Result<i64> {
    let (_, reply) = decode_response::<ProduceRequest>(reply, VERSION)?;
    let outcome = outcome(&reply)?;
    check_code(outcome.error_code).map(|()| outcome.base_offset)
}

pub(crate) fn outcome(reply: &ProduceResponse) -> Result<&PartitionProduceResponse> {
    let partition = reply.responses.first().and_then(|topic| topic.partition_responses.first());
    Ok(partition.ok_or("the reply names no partition")?)
}
