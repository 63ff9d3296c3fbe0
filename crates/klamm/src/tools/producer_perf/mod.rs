//! `kafka-producer-perf-test`: writes records at a given rate, and prints rates and latencies.
//!
//! Records go out in rounds of all that are due. With a rate, a record's latency counts from when
//! it was due, so a broker that stalls cannot hide behind the records that were not sent meanwhile.

mod records;
mod stats;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{ArgMatches, FromArgMatches, value_parser};
use klamm_client::Producer;
use tokio::time::{Instant, sleep_until};

use self::records::{RecordArgs, Records};
use self::stats::Report;
use super::settings::ToolSettings;
use super::{block_on, java, produce};
use crate::result::CliResult;

const ROUND_BYTES: usize = 2 << 20;
const TRANSACTION_DURATION: Duration = Duration::from_secs(3);

/// Measure how fast records are written, as kafka-producer-perf-test does
#[derive(clap::Parser)]
pub(super) struct Args {
    /// The brokers to connect to
    #[arg(long, value_name = "HOST:PORT,...")]
    bootstrap_server: Option<String>,
    /// The topic to write to
    #[arg(long)]
    topic: String,
    /// How many records to write
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u64).range(1..))]
    num_records: u64,
    /// Records a second, or -1 for as many as the brokers take
    #[arg(long, value_name = "RATE", allow_negative_numbers = true, value_parser = throughput)]
    throughput: f64,
    #[command(flatten)]
    records: RecordArgs,
    /// A file of producer settings, such as those of TLS and SASL
    #[arg(long, visible_alias = "producer.config", value_name = "FILE")]
    command_config: Option<PathBuf>,
    /// Producer settings, which win over the file's
    #[arg(long, visible_alias = "producer-props", value_name = "KEY=VALUE", num_args = 1..)]
    command_property: Vec<String>,
    /// Write in transactions, under this id
    #[arg(long, value_name = "ID")]
    transactional_id: Option<String>,
    /// Write in transactions, and commit each after this long [default: 3000]
    #[arg(long, value_name = "MS", value_parser = value_parser!(u64).range(1..))]
    transaction_duration_ms: Option<u64>,
    /// Print a second summary that leaves out this many first records
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    warmup_records: u64,
    /// How often to print progress
    #[arg(long, value_name = "MS", default_value_t = 5_000, value_parser = value_parser!(u64).range(1..))]
    reporting_interval: u64,
    /// Has no effect, since the metrics are those of Java's client
    #[arg(long)]
    print_metrics: bool,
}

pub(super) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    let args = Args::from_arg_matches(matches)?;
    if args.warmup_records >= args.num_records {
        return Err("--warmup-records must be fewer than --num-records.".into());
    }
    if args.print_metrics {
        eprintln!("Warning: --print-metrics has no effect here.");
    }
    let records = Records::new(&args.records)?;
    let mut settings = ToolSettings::load(args.command_config.as_deref(), &args.command_property)?;
    let options = produce::options(&mut settings)?;
    let patience = settings.millis("delivery.timeout.ms", 120_000)?;
    let transaction_timeout = settings.millis("transaction.timeout.ms", 60_000)?;
    let transactional_id = args.transactional_id(&mut settings);
    let client = settings.into_client(args.bootstrap_server.as_deref(), "perf-producer-client")?;
    let (client, topic) = (client.with_patience(patience), args.topic.as_str().into());
    let outcome = block_on(async {
        let producer = match transactional_id {
            Some(id) => {
                Producer::start_transactional(client, topic, options, &id, transaction_timeout)
                    .await?
            }
            None => Producer::start(client, topic, options).await?,
        };
        args.measure(producer, records).await
    });
    outcome.map(|()| ExitCode::SUCCESS).map_err(java::with_exception)
}

impl Args {
    fn transactional_id(&self, settings: &mut ToolSettings) -> Option<String> {
        settings.set("transactional.id", self.transactional_id.as_ref());
        let made_up = self
            .transaction_duration_ms
            .map(|_| format!("performance-producer-{:x}", fastrand::u64(..)));
        settings.text("transactional.id").map(|id| id.trim().to_owned()).or(made_up)
    }

    async fn measure(&self, mut producer: Producer, mut records: Records) -> CliResult {
        if self.warmup_records > 0 {
            writeln!(
                io::stdout(),
                "Warmup first {} records. Steady state results will print after the complete test \
                 summary.",
                self.warmup_records
            )?;
        }
        let transaction_duration =
            self.transaction_duration_ms.map_or(TRANSACTION_DURATION, Duration::from_millis);
        let start = Instant::now();
        let mut report =
            Report::new(start, Duration::from_millis(self.reporting_interval), self.warmup_records);
        let (mut next, mut last_commit) = (0, start);
        while next < self.num_records {
            if let Some(due) = self.due(start, next) {
                sleep_until(due).await;
            }
            let now = Instant::now();
            let (mut round, mut sent, mut bytes) = (Vec::new(), Vec::new(), 0);
            while next < self.num_records && bytes < ROUND_BYTES {
                let due = self.due(start, next).unwrap_or(now);
                if due > now {
                    break;
                }
                let record = records.make(next);
                bytes += record.size();
                sent.push((due, record.value.as_ref().map_or(0, |value| value.len())));
                round.push(record);
                next += 1;
            }
            if let Some(record) = producer.send(round).await?.first() {
                return Err(format!(
                    "A record of {} bytes is too large for {}.",
                    record.size(),
                    self.topic
                )
                .into());
            }
            report.add(&sent, Instant::now())?;
            if last_commit.elapsed() >= transaction_duration {
                producer.commit().await?;
                last_commit = Instant::now();
            }
        }
        producer.commit().await?;
        Ok(report.finish(Instant::now())?)
    }

    /// When the record with this number is to be sent, if there is a rate.
    fn due(&self, start: Instant, number: u64) -> Option<Instant> {
        let wait = Duration::try_from_secs_f64(number as f64 / self.throughput).ok();
        start.checked_add(wait.filter(|_| self.throughput > 0.0)?)
    }
}

fn throughput(text: &str) -> Result<f64, &'static str> {
    match text.trim().parse::<f64>() {
        Ok(rate) if rate.is_normal() => Ok(rate),
        _ => Err("give a number above 0, or -1 for no limit"),
    }
}
