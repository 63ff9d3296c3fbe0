//! `klamm-bench produce`.

use std::slice;

use bytes::Bytes;
use kafka_protocol::messages::ProduceRequest;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use klamm_protocol::frame::decode_response;

use crate::Result;
use crate::frames::{VERSION, check_code, encode};
use crate::load::{Load, Script};
use crate::shape::Shape;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    shape: Shape,
}

pub(crate) async fn run(Options { load, shape }: Options) -> Result<()> {
    let batch = Bytes::from(shape.batch());
    load.run(shape.records, |topic, partition| {
        let partition =
            PartitionProduceData::default().with_index(partition).with_records(Some(batch.clone()));
        let topic =
            TopicProduceData::default().with_name(topic).with_partition_data(vec![partition]);
        let request = ProduceRequest::default().with_acks(-1).with_timeout_ms(30_000);
        encode(&request.with_topic_data(vec![topic])).map(Producer)
    })
    .await
}

struct Producer(Vec<u8>);

impl Script for Producer {
    fn requests(&self) -> &[Vec<u8>] {
        slice::from_ref(&self.0)
    }

    fn check(&self, reply: Bytes) -> Result<()> {
        let (_, reply) = decode_response::<ProduceRequest>(reply, VERSION)?;
        let partition = reply.responses.first().and_then(|topic| topic.partition_responses.first());
        check_code(partition.ok_or("the reply names no partition")?.error_code)
    }
}
