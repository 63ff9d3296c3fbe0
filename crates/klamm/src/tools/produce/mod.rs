//! `kafka-console-producer`: writes each line of standard input as a record.

mod lines;

use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitCode;
use std::thread;

use clap::{ArgMatches, FromArgMatches};
use klamm_client::{Client, Delivery, NewRecord, Producer, ProducerOptions};
use klamm_protocol::TopicName;
use klamm_protocol::records::Compression;
use tokio::sync::mpsc::{self, Receiver};

use self::lines::{Chunk, LineFormat};
use super::settings::ToolSettings;
use super::{block_on, interruption, java};
use crate::result::CliResult;

/// How far reading may run ahead. What gathers while one request is out goes into the next.
const CHUNKS_AHEAD: usize = 16;

/// Write each line of standard input to a topic, as kafka-console-producer does
#[derive(clap::Parser)]
pub(super) struct Args {
    /// The brokers to connect to
    #[arg(long, visible_alias = "broker-list", value_name = "HOST:PORT,...")]
    bootstrap_server: Option<String>,
    /// The topic to write to
    #[arg(long)]
    topic: String,
    /// A file of producer settings, such as those of TLS and SASL
    #[arg(long, visible_alias = "producer.config", value_name = "FILE")]
    command_config: Option<PathBuf>,
    /// A producer setting; may be repeated
    #[arg(long, visible_alias = "producer-property", value_name = "KEY=VALUE")]
    command_property: Vec<String>,
    /// A file of settings for reading lines
    #[arg(long, value_name = "FILE")]
    reader_config: Option<PathBuf>,
    /// parse.key, key.separator, parse.headers, headers.delimiter, headers.separator,
    /// headers.key.separator, null.marker or ignore.error; may be repeated
    #[arg(long, visible_alias = "property", value_name = "KEY=VALUE")]
    reader_property: Vec<String>,
    /// none, gzip, snappy, lz4 or zstd
    #[arg(long, value_name = "CODEC", num_args = 0..=1, default_missing_value = "gzip")]
    compression_codec: Option<String>,
    /// Send each record in a request of its own
    #[arg(long)]
    sync: bool,
    /// Sets acks
    #[arg(long, value_name = "ACKS", allow_negative_numbers = true)]
    request_required_acks: Option<String>,
    /// Sets batch.size: how many bytes without keys go to one partition in a row
    #[arg(long, value_name = "BYTES")]
    batch_size: Option<u32>,
    /// The longest that a record waits for others, which here is never
    #[arg(long, value_name = "MS")]
    timeout: Option<u64>,
    /// Sets request.timeout.ms
    #[arg(long, value_name = "MS")]
    request_timeout_ms: Option<u64>,
    /// Sets max.block.ms
    #[arg(long, value_name = "MS")]
    max_block_ms: Option<u64>,
    /// Sets metadata.max.age.ms
    #[arg(long, value_name = "MS")]
    metadata_expiry_ms: Option<u64>,
}

pub(super) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    let args = Args::from_arg_matches(matches)?;
    let format =
        LineFormat::new(ToolSettings::load(args.reader_config.as_deref(), &args.reader_property)?)?;
    let mut settings = args.settings()?;
    let options = options(&mut settings)?;
    let patience = settings.millis("delivery.timeout.ms", 120_000)?;
    let client = settings.into_client(args.bootstrap_server.as_deref(), "console-producer")?;
    let sink = Sink {
        client: client.with_patience(patience),
        topic: args.topic.as_str().into(),
        options,
        one_by_one: args.sync,
    };
    let (sender, chunks) = mpsc::channel(CHUNKS_AHEAD);
    thread::spawn(move || format.read_input(&sender));
    block_on(async {
        let mut lines_written = 0;
        sink.drain(chunks, &mut lines_written).await.map_err(|error| {
            let error = error.downcast_ref().map_or(error.to_string(), java::exception);
            format!("{error}\nStopped after {lines_written} lines were acknowledged.").into()
        })
    })
}

impl Args {
    fn settings(&self) -> CliResult<ToolSettings> {
        let mut settings =
            ToolSettings::load(self.command_config.as_deref(), &self.command_property)?;
        settings.set("compression.type", self.compression_codec.as_ref());
        settings.set("acks", self.request_required_acks.as_ref());
        settings.set("batch.size", self.batch_size);
        settings.set("linger.ms", self.timeout);
        settings.set("request.timeout.ms", self.request_timeout_ms);
        settings.set("max.block.ms", self.max_block_ms);
        settings.set("metadata.max.age.ms", self.metadata_expiry_ms);
        Ok(settings)
    }
}

pub(super) fn options(settings: &mut ToolSettings) -> CliResult<ProducerOptions> {
    let idempotence: Option<bool> = settings.parsed("enable.idempotence")?;
    let all = match idempotence {
        Some(false) => Delivery::AllReplicas,
        _ => Delivery::Idempotent,
    };
    let acks =
        [("all", all), ("-1", all), ("1", Delivery::LeaderOnly), ("0", Delivery::LeaderOnly)];
    let delivery = settings.choice("acks", &acks)?;
    if idempotence == Some(true) && delivery != Delivery::Idempotent {
        return Err("Must set acks to all in order to use the idempotent producer.".into());
    }
    let names = Compression::ALL.map(|codec| codec.to_string());
    let codecs: Vec<_> = names.iter().map(String::as_str).zip(Compression::ALL).collect();
    // It is an upper bound, and a line is sent as soon as it can be.
    settings.millis("linger.ms", 0)?;
    Ok(ProducerOptions {
        delivery,
        compression: settings.choice("compression.type", &codecs)?,
        sticky_bytes: settings.parsed("batch.size")?.unwrap_or(16_384),
        max_block: settings.millis("max.block.ms", 60_000)?,
        metadata_max_age: settings.millis("metadata.max.age.ms", 300_000)?,
    })
}

struct Sink {
    client: Client,
    topic: TopicName,
    options: ProducerOptions,
    one_by_one: bool,
}

impl Sink {
    /// A first signal ends the input, and what was read is still written. A second ends that too.
    async fn drain(&self, chunks: Receiver<Chunk>, written: &mut usize) -> CliResult<ExitCode> {
        let twice = async {
            interruption()?.await;
            Ok(interruption()?.await)
        };
        tokio::select! {
            biased;
            status = twice => status,
            status = self.write_all(chunks, written) => status,
        }
    }

    async fn write_all(
        &self,
        mut chunks: Receiver<Chunk>,
        written: &mut usize,
    ) -> CliResult<ExitCode> {
        let mut interrupted = pin!(interruption()?);
        let (mut producer, mut status) = (None, ExitCode::SUCCESS);
        let (mut ready, mut is_interrupted) = (Vec::new(), false);
        loop {
            tokio::select! {
                biased;
                signalled = &mut interrupted, if !is_interrupted => {
                    (status, is_interrupted) = (signalled, true);
                    chunks.close();
                }
                count = chunks.recv_many(&mut ready, CHUNKS_AHEAD) => {
                    if count == 0 {
                        return Ok(status);
                    }
                }
            }
            let failure = ready.pop_if(|last| last.is_err());
            let records: Vec<_> = ready.drain(..).flatten().flatten().collect();
            let count = records.len();
            let refused = self.write(&mut producer, records).await?;
            *written += count - refused;
            if refused > 0 {
                status = ExitCode::FAILURE;
            }
            failure.transpose()?;
        }
    }

    /// Returns how many of the records were too large. The first record starts the producer.
    async fn write(
        &self,
        producer: &mut Option<Producer>,
        records: Vec<NewRecord>,
    ) -> CliResult<usize> {
        let Self { client, topic, options, one_by_one } = self;
        let producer = match producer {
            Some(producer) => producer,
            None if records.is_empty() => return Ok(0),
            None => {
                producer.insert(Producer::start(client.clone(), topic.clone(), *options).await?)
            }
        };
        let mut refused = Vec::new();
        if *one_by_one {
            for record in records {
                refused.extend(producer.send(vec![record]).await?);
            }
        } else {
            refused = producer.send(records).await?;
        }
        for size in refused.iter().map(|record| record.value.as_ref().map_or(0, |it| it.len())) {
            eprintln!(
                "A record with a value of {size} bytes is too large for {topic}, and was left out."
            );
        }
        Ok(refused.len())
    }
}
