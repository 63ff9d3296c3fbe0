//! `kafka-delete-records`: deletes the records before an offset.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgMatches, FromArgMatches};
use klamm_protocol::{Offset, TopicPartition};
use serde::Deserialize;

use super::connect::BootstrapArgs;
use super::{block_on, java, json};
use crate::result::CliResult;

/// Delete the first records of partitions, as kafka-delete-records does
#[derive(clap::Parser)]
pub(super) struct Args {
    #[command(flatten)]
    target: BootstrapArgs,
    /// A file such as {"partitions": [{"topic": "orders", "partition": 0, "offset": 7}]}, with the
    /// first offset to keep, or -1 to keep nothing
    #[arg(long, value_name = "FILE")]
    offset_json_file: PathBuf,
}

#[derive(Deserialize)]
struct Entry {
    topic: json::Topic,
    partition: i32,
    offset: i64,
}

pub(super) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    let args = Args::from_arg_matches(matches)?;
    let name = |entry: &Entry| TopicPartition::new(entry.topic.0.clone(), entry.partition);
    let entries = json::read_partitions(&args.offset_json_file, name)?.into_iter();
    let before = entries.map(|(partition, entry)| (partition, Offset(entry.offset))).collect();
    let client = args.target.client()?;
    let mut out = io::stdout();
    writeln!(out, "Executing records delete operation")?;
    let results = block_on(async { Ok(client.delete_records(&before).await) })?;
    writeln!(out, "Records delete operation completed:")?;
    for (partition, result) in results {
        let outcome = match result {
            Ok(start) => format!("low_watermark: {start}"),
            Err(error) => format!("error: {}", java::exception(&error)),
        };
        writeln!(out, "partition: {partition}\t{outcome}")?;
    }
    Ok(ExitCode::SUCCESS)
}
