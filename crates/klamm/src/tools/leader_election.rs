//! `kafka-leader-election`: hands partitions to their preferred leaders, or to any live replica.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgGroup, ArgMatches, FromArgMatches};
use klamm_client::Election;
use klamm_protocol::{ErrorCode, TopicPartition};
use serde::Deserialize;

use super::connect::BootstrapArgs;
use super::java::{self, joined};
use super::{block_on, json};
use crate::result::CliResult;

/// Elect the leaders of partitions, as kafka-leader-election does
#[derive(clap::Parser)]
#[command(group = ArgGroup::new("partitions").required(true))]
#[command(mut_arg("command_config", |flag| flag.visible_alias("admin.config")))]
pub(super) struct Args {
    #[command(flatten)]
    target: BootstrapArgs,
    /// preferred, or unclean to give a leaderless partition a replica that may lack records
    #[arg(long, value_name = "TYPE", value_parser = election)]
    election_type: Election,
    /// The topic of one partition
    #[arg(long, group = "partitions", requires = "partition")]
    topic: Option<String>,
    /// That partition's number
    #[arg(long, conflicts_with_all = ["all_topic_partitions", "path_to_json_file"])]
    partition: Option<i32>,
    /// Every partition that needs an election
    #[arg(long, group = "partitions")]
    all_topic_partitions: bool,
    /// A file such as {"partitions": [{"topic": "orders", "partition": 0}]}
    #[arg(long, group = "partitions", value_name = "FILE")]
    path_to_json_file: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Entry {
    topic: json::Topic,
    partition: i32,
}

pub(super) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    let args = Args::from_arg_matches(matches)?;
    let partitions = args.partitions()?;
    let client = args.target.client()?;
    let results = block_on(async {
        Ok(client.elect_leaders(args.election_type, partitions.as_deref()).await?)
    })?;
    let (mut elected, mut unchanged, mut failed) = (Vec::new(), Vec::new(), Vec::new());
    for (partition, result) in results {
        match result {
            Ok(()) => elected.push(partition),
            Err(error) if error.code() == Some(ErrorCode::ElectionNotNeeded) => {
                unchanged.push(partition);
            }
            Err(error) => failed.push((partition, java::exception(&error))),
        }
    }
    let mut out = io::stdout();
    let kind = format!("{:?}", args.election_type).to_uppercase();
    if !elected.is_empty() {
        let list = joined(elected, ", ");
        writeln!(out, "Successfully completed leader election ({kind}) for partitions {list}")?;
    }
    if !unchanged.is_empty() {
        writeln!(out, "Valid replica already elected for partitions {}", joined(unchanged, ", "))?;
    }
    for (name, error) in &failed {
        writeln!(out, "Error completing leader election ({kind}) for partition: {name}: {error}")?;
    }
    if !failed.is_empty() {
        return Err(format!("{} replica(s) could not be elected", failed.len()).into());
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    /// `None` stands for all.
    fn partitions(&self) -> CliResult<Option<Vec<TopicPartition>>> {
        if let Some(path) = &self.path_to_json_file {
            let name = |entry: &Entry| TopicPartition::new(entry.topic.0.clone(), entry.partition);
            return Ok(Some(json::read_partitions(path, name)?.into_keys().collect()));
        }
        let one = self.topic.as_deref().zip(self.partition);
        Ok(one.map(|(topic, index)| vec![TopicPartition::new(topic, index)]))
    }
}

fn election(text: &str) -> Result<Election, &'static str> {
    match text.trim().to_lowercase().as_str() {
        "preferred" => Ok(Election::Preferred),
        "unclean" => Ok(Election::Unclean),
        _ => Err("choose from preferred, unclean"),
    }
}
