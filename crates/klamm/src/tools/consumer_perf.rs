//! `kafka-consumer-perf-test`: reads a number of records in a group, and prints the rates.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{ArgGroup, ArgMatches, FromArgMatches, value_parser};
use klamm_client::{Consumer, OffsetSpec, Position};
use klamm_protocol::{Clock, SystemClock, Timestamp};
use tokio::time::{Instant, timeout};

use super::date_format::DateFormat;
use super::settings::ToolSettings;
use super::{block_on, consume, java};
use crate::result::CliResult;

const MIB: f64 = (1 << 20) as f64;
const FIGURES: &str = "data.consumed.in.MB, MB.sec, data.consumed.in.nMsg, nMsg.sec, \
    rebalance.time.ms, fetch.time.ms, fetch.MB.sec, fetch.nMsg.sec";

/// Measure how fast records are read, as kafka-consumer-perf-test does
#[derive(clap::Parser)]
#[command(group = ArgGroup::new("topics").required(true))]
pub(super) struct Args {
    /// The brokers to connect to
    #[arg(long, visible_alias = "broker-list", value_name = "HOST:PORT,...")]
    bootstrap_server: Option<String>,
    /// The topic to read
    #[arg(long, group = "topics")]
    topic: Option<String>,
    /// Read every topic that matches
    #[arg(long, group = "topics", value_name = "REGEX")]
    include: Option<String>,
    /// How many records to read
    #[arg(long, visible_alias = "messages", value_name = "COUNT")]
    num_records: u64,
    /// The group to join, and to commit for [default: a new one]
    #[arg(long)]
    group: Option<String>,
    /// Without a committed offset, start at the end and not at the first record
    #[arg(long)]
    from_latest: bool,
    /// The most to fetch from one partition at a time
    #[arg(long, value_name = "BYTES", default_value_t = 1 << 20)]
    fetch_size: i32,
    /// Give up when no record has come for this long
    #[arg(long, value_name = "MS", default_value_t = 10_000)]
    timeout: u32,
    /// A file of consumer settings, such as those of TLS and SASL
    #[arg(long, visible_alias = "consumer.config", value_name = "FILE")]
    command_config: Option<PathBuf>,
    /// A consumer setting; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    command_property: Vec<String>,
    /// Print a line for each interval, in place of the summary
    #[arg(long)]
    show_detailed_stats: bool,
    /// The length of those intervals
    #[arg(long, value_name = "MS", default_value_t = 5_000, value_parser = value_parser!(u64).range(1..))]
    reporting_interval: u64,
    /// How to write times, in the letters of Java's SimpleDateFormat
    #[arg(long, value_name = "PATTERN", default_value = "yyyy-MM-dd HH:mm:ss:SSS")]
    date_format: DateFormat,
    /// Leave out the names of the columns
    #[arg(long)]
    hide_header: bool,
    /// Has no effect, since the metrics are those of Java's client
    #[arg(long)]
    print_metrics: bool,
    /// Has no effect, since the kernel sizes the buffer
    #[arg(long, value_name = "BYTES")]
    socket_buffer_size: Option<i32>,
    /// Has no effect, as in Kafka 3
    #[arg(long, visible_alias = "num-fetch-threads", value_name = "COUNT")]
    threads: Option<u32>,
}

/// How far reading had come at one moment.
#[derive(Clone, Copy)]
struct Progress {
    at: Instant,
    time: Timestamp,
    records: u64,
    bytes: usize,
    joining: Duration,
}

pub(super) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    let args = Args::from_arg_matches(matches)?;
    for (is_given, flag) in [
        (args.print_metrics, "--print-metrics"),
        (args.socket_buffer_size.is_some(), "--socket-buffer-size"),
        (args.threads.is_some(), "--threads"),
    ] {
        if is_given {
            eprintln!("Warning: {flag} has no effect here.");
        }
    }
    let mut consumer = args.consumer()?;
    if !args.hide_header {
        let first =
            if args.show_detailed_stats { "time, threadId" } else { "start.time, end.time" };
        writeln!(io::stdout(), "{first}, {FIGURES}")?;
    }
    let outcome = block_on(async {
        let outcome = args.measure(&mut consumer).await;
        if let Err(error) = consumer.close().await {
            eprintln!("Warning: the last offsets were not committed: {error}");
        }
        outcome
    });
    outcome.map(|()| ExitCode::SUCCESS).map_err(java::with_exception)
}

impl Args {
    fn consumer(&self) -> CliResult<Consumer> {
        let mut settings =
            ToolSettings::load(self.command_config.as_deref(), &self.command_property)?;
        settings.set("max.partition.fetch.bytes", Some(self.fetch_size));
        let fetching = consume::fetch_options(&mut settings)?;
        let id = self
            .group
            .clone()
            .unwrap_or_else(|| format!("perf-consumer-{}", fastrand::u32(..100_000)));
        let subscription = consume::subscription(self.topic.as_deref(), self.include.as_deref())?;
        let commits = settings.parsed("enable.auto.commit")?.unwrap_or(true);
        let group = consume::group_options(id, subscription, commits, &mut settings)?;
        let client =
            settings.into_client(self.bootstrap_server.as_deref(), "perf-consumer-client")?;
        let reset = if self.from_latest { OffsetSpec::Latest } else { OffsetSpec::Earliest };
        Ok(Consumer::new(&client, fetching, reset)
            .in_group(client.with_patience(Duration::MAX), group))
    }

    async fn measure(&self, consumer: &mut Consumer) -> CliResult {
        let patience = Duration::from_millis(self.timeout.into());
        let interval = Duration::from_millis(self.reporting_interval);
        let start = Progress::start();
        let (mut now, mut reported, mut last_record) = (start, start, start.at);
        while now.records < self.num_records {
            let next =
                timeout(patience.saturating_sub(last_record.elapsed()), consumer.next()).await;
            let Ok(next) = next else {
                writeln!(
                    io::stdout(),
                    "WARNING: Exiting before consuming the expected number of records: timeout ({} \
                     ms) exceeded. You can use the --timeout option to increase the timeout.",
                    self.timeout
                )?;
                break;
            };
            let ((partition, fetched), before) = (next?, now.records);
            let mut leader_epoch = None;
            let offset = fetched.visit(|batch, record| {
                leader_epoch = batch.leader_epoch();
                now.records += 1;
                now.bytes +=
                    record.key.map_or(0, <[u8]>::len) + record.value.map_or(0, <[u8]>::len);
                if now.records < self.num_records {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            })?;
            consumer.advance(&partition, Position { offset, leader_epoch });
            now.stamp(consumer);
            if now.records > before {
                last_record = now.at;
            }
            if self.show_detailed_stats && now.at - reported.at >= interval {
                let time = self.date_format.format(now.time);
                writeln!(io::stdout(), "{time}, 0, {}", now.figures_since(&reported))?;
                reported = now;
            }
        }
        if !self.show_detailed_stats {
            now.stamp(consumer);
            let [began, ended] = [start.time, now.time].map(|time| self.date_format.format(time));
            writeln!(io::stdout(), "{began}, {ended}, {}", now.figures_since(&start))?;
        }
        Ok(())
    }
}

impl Progress {
    fn start() -> Self {
        Self {
            at: Instant::now(),
            time: SystemClock.now(),
            records: 0,
            bytes: 0,
            joining: Duration::ZERO,
        }
    }

    fn stamp(&mut self, consumer: &Consumer) {
        self.at = Instant::now();
        self.time = SystemClock.now();
        self.joining = consumer.time_joining();
    }

    /// The totals, and the rates since `earlier`: overall, and without the time spent joining.
    fn figures_since(&self, earlier: &Self) -> String {
        let (elapsed, joining) = (self.at - earlier.at, self.joining - earlier.joining);
        let fetching = elapsed.saturating_sub(joining);
        let amounts =
            [(self.bytes - earlier.bytes) as f64 / MIB, (self.records - earlier.records) as f64];
        let rates = |time: Duration| {
            amounts.map(|amount| if time.is_zero() { 0.0 } else { amount / time.as_secs_f64() })
        };
        let ([mib_rate, rate], [fetch_mib_rate, fetch_rate]) = (rates(elapsed), rates(fetching));
        let (mib, records) = (self.bytes as f64 / MIB, self.records);
        let (joining, fetching) = (joining.as_millis(), fetching.as_millis());
        format!(
            "{mib:.4}, {mib_rate:.4}, {records}, {rate:.4}, {joining}, {fetching}, \
             {fetch_mib_rate:.4}, {fetch_rate:.4}"
        )
    }
}
