//! `klamm-bench latency`: one batch at a time to partition 0, on a fixed schedule.
//!
//! A batch that must wait for the one before it is timed from when it was due, so a stall counts
//! against every batch that it delays. One that is on time is timed from when the generator wakes.

use std::num::NonZeroU32;
use std::thread;
use std::time::{Duration, Instant};

use kafka_protocol::messages::TopicName;
use klamm_protocol::records::Batch;

use crate::batches::BatchOptions;
use crate::error::Result;
use crate::frames::{VERSION, encode};
use crate::link::BrokerConnection;
use crate::load::Topic;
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
    /// Batches in a second. Without it, each follows the last at once.
    #[arg(long)]
    rate: Option<NonZeroU32>,
    #[arg(long)]
    seconds: f64,
    /// Stops the clock when a waiting fetch returns the batch, and not at its acknowledgement.
    #[arg(long)]
    end_to_end: bool,
}

/// Prints, as JSON, the median and the 99th percentile in milliseconds.
pub(crate) async fn run(options: Options) -> Result<()> {
    let mut probe = LatencyProbe::open(&options).await?;
    let interval = options.rate.map(|rate| Duration::from_secs(1) / rate.get());
    let mut due = Instant::now();
    let end = due + Duration::try_from_secs_f64(options.seconds)?;
    let mut latencies = Vec::new();
    while latencies.is_empty() || due < end {
        probe.start_fetch().await?;
        due = interval.map_or_else(Instant::now, |interval| due + interval);
        let start = wait_until(due);
        latencies.push(probe.deliver().await? - start);
    }

    latencies.sort_unstable();
    let [p50, p99] = [50, 99].map(|percent| {
        latencies[(latencies.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3
    });
    println!(r#"{{"p50": {p50}, "p99": {p99}}}"#);
    Ok(())
}

/// Returns when to start the clock. It blocks, because tokio's timer ticks in whole milliseconds.
fn wait_until(due: Instant) -> Instant {
    let Some(pause) = due.checked_duration_since(Instant::now()) else { return due };
    thread::sleep(pause);
    Instant::now()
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
