//! `klamm-bench latency`: one batch at a time to partition 0, on a fixed schedule.

use std::time::Instant;

use klamm_protocol::messages::TopicName;
use klamm_protocol::records::Batch;

use crate::batches::BatchOptions;
use crate::error::Result;
use crate::frames::{VERSION, encode};
use crate::link::BrokerConnection;
use crate::load::Topic;
use crate::schedule::{Pace, Schedule};
use crate::{consume, produce};

const FETCH_SIZE: usize = 1 << 20;
/// Longer than any stall, so that an empty reply is a failure.
const FETCH_WAIT_MS: i32 = 30_000;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    topic: Topic,
    #[command(flatten)]
    batch_options: BatchOptions,
    #[command(flatten)]
    pace: Pace,
    /// Stops the clock when a waiting fetch returns the batch, and not at its acknowledgement.
    #[arg(long)]
    end_to_end: bool,
}

pub(crate) async fn run(options: Options) -> Result<()> {
    let mut probe = LatencyProbe::open(&options).await?;
    let mut schedule = Schedule::start(&options.pace)?;
    while !schedule.is_over() {
        probe.start_fetch().await?;
        let start = schedule.wait_for_next();
        schedule.record(probe.deliver().await? - start);
    }
    schedule.report();
    Ok(())
}

struct LatencyProbe {
    topic: TopicName,
    producer: BrokerConnection,
    consumer: Option<BrokerConnection>,
    produce: Vec<u8>,
    records: i64,
    next_offset: i64,
}

impl LatencyProbe {
    /// Writes one batch, to learn where the log ends.
    async fn open(Options { topic, batch_options, end_to_end, .. }: &Options) -> Result<Self> {
        let (leader, topic, records) =
            (topic.leader(0), topic.name(), batch_options.records as i64);
        let produce =
            encode(&produce::request(&topic, 0, batch_options.batches().remove(0)), VERSION)?;
        let mut producer = BrokerConnection::open(leader, None).await?;
        producer.send(&produce).await?;
        let next_offset = produce::base_offset(producer.receive().await?)? + records;
        let consumer =
            if *end_to_end { Some(BrokerConnection::open(leader, None).await?) } else { None };
        Ok(Self { topic, producer, consumer, produce, records, next_offset })
    }

    async fn start_fetch(&mut self) -> Result<()> {
        let Some(consumer) = &mut self.consumer else { return Ok(()) };
        let request = consume::request(&self.topic, 0, self.next_offset, FETCH_SIZE);
        consumer.send(&encode(&request.with_max_wait_ms(FETCH_WAIT_MS), VERSION)?).await
    }

    /// Produces a batch, and returns when it arrived.
    async fn deliver(&mut self) -> Result<Instant> {
        self.producer.send(&self.produce).await?;
        let first = self.consumer.as_mut().unwrap_or(&mut self.producer).receive().await?;
        let arrived = Instant::now();
        if self.consumer.is_none() {
            return produce::base_offset(first).map(|_| arrived);
        }

        let written = produce::base_offset(self.producer.receive().await?)?;
        let fetched = Batch::parse(&consume::records(first)?)?.header().base_offset().0;
        if fetched != written {
            return Err(format!("offset {written} was written, but {fetched} was fetched").into());
        }
        self.next_offset = written + self.records;
        Ok(arrived)
    }
}
