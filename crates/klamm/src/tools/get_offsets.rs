//! `kafka-get-offsets`: the first offset of partitions, the last, or that of a time.

use std::io::{self, Write};
use std::ops::Range;
use std::process::ExitCode;

use clap::{ArgMatches, FromArgMatches};
use klamm_client::{Client, Isolation, OffsetSpec};
use klamm_protocol::{Timestamp, TopicPartition};
use regex::Regex;

use super::connect::BootstrapArgs;
use super::{block_on, java};
use crate::result::CliResult;

const EVERY_PARTITION: Range<i32> = 0..i32::MAX;

/// Print an offset of each partition, as kafka-get-offsets does
#[derive(clap::Parser)]
#[command(mut_arg("bootstrap_server", |flag| flag.visible_alias("broker-list")))]
pub(super) struct Args {
    #[command(flatten)]
    target: BootstrapArgs,
    /// A regular expression for the topics [default: all]
    #[arg(long)]
    topic: Option<String>,
    /// The partitions, as in 0,2 [default: all]
    #[arg(long)]
    partitions: Option<String>,
    /// Topics with their partitions, as in a:0,b:1-3,c.*:2-; a range leaves its end out
    #[arg(long, conflicts_with_all = ["topic", "partitions"], value_name = "RULES")]
    topic_partitions: Option<String>,
    /// Milliseconds since 1970, or latest (-1), earliest (-2), max-timestamp (-3),
    /// earliest-local (-4), latest-tiered (-5) or earliest-pending-upload (-6)
    #[arg(long, default_value = "latest", allow_negative_numbers = true, value_parser = time)]
    time: OffsetSpec,
    /// Leave out the topics of offsets and transactions
    #[arg(long)]
    exclude_internal_topics: bool,
}

struct Rule {
    topics: Regex,
    partitions: Range<i32>,
}

pub(super) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    let args = Args::from_arg_matches(matches)?;
    let client = args.target.client()?;
    let listed = block_on(async {
        let wanted = args.select(&client).await?.into_iter().map(|it| (it, args.time)).collect();
        Ok(client.list_offsets(&wanted, Isolation::ReadUncommitted).await)
    })?;
    let mut listed = Vec::from_iter(listed);
    // Kafka's order is that of the text, in which partition 10 comes before partition 2.
    listed.sort_by_cached_key(|(partition, _)| partition.to_string());
    for (it, result) in listed {
        match result {
            Ok(Some(offset)) => writeln!(io::stdout(), "{}:{}:{offset}", it.topic, it.partition)?,
            Ok(None) => {}
            Err(error) => {
                eprintln!("Skip getting offsets for topic-partition {it} due to error: {error}");
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    async fn select(&self, client: &Client) -> CliResult<Vec<TopicPartition>> {
        let rules = self.rules()?;
        let mut selected = Vec::new();
        for (name, topic) in client.metadata(None).await?.topics {
            let own: Vec<_> = rules.iter().filter(|rule| rule.topics.is_match(&name)).collect();
            if own.is_empty() || self.exclude_internal_topics && name.is_internal() {
                continue;
            }
            for partition in topic?.partitions {
                if own.iter().any(|rule| rule.partitions.contains(&partition.index)) {
                    selected.push(TopicPartition::new(name.clone(), partition.index));
                }
            }
        }
        if selected.is_empty() {
            return Err("Error occurred: Could not match any topic-partitions with the specified \
                        filters"
                .into());
        }
        Ok(selected)
    }

    fn rules(&self) -> CliResult<Vec<Rule>> {
        if let Some(rules) = &self.topic_partitions {
            return rules.trim_end_matches(',').split(',').map(Rule::parse).collect();
        }
        let topics = java::topic_pattern(self.topic.as_deref().unwrap_or(".*"))?;
        let indexes =
            java::numbers("--partitions", self.partitions.as_deref().unwrap_or_default())?;
        if indexes.is_empty() {
            return Ok(vec![Rule { topics, partitions: EVERY_PARTITION }]);
        }
        let rule = |index| Rule { topics: topics.clone(), partitions: single(index) };
        Ok(indexes.into_iter().map(rule).collect())
    }
}

impl Rule {
    fn parse(text: &str) -> CliResult<Self> {
        let (topics, partitions) = text.split_once(':').unwrap_or((text, ""));
        let bound = |number: &str, default| match number.trim() {
            "" => Ok(default),
            number => number.parse().map_err(|_| format!("Invalid rule specification: {text}")),
        };
        let partitions = match partitions.split_once('-') {
            Some((start, end)) => bound(start, 0)?..bound(end, i32::MAX)?,
            None if partitions.is_empty() => EVERY_PARTITION,
            None => single(bound(partitions, 0)?),
        };
        let topics = java::topic_pattern(if topics.is_empty() { ".*" } else { topics })?;
        Ok(Self { topics, partitions })
    }
}

fn single(index: i32) -> Range<i32> {
    index..index.saturating_add(1)
}

fn time(text: &str) -> Result<OffsetSpec, &'static str> {
    Ok(match text.trim().to_lowercase().as_str() {
        "-1" | "latest" => OffsetSpec::Latest,
        "-2" | "earliest" => OffsetSpec::Earliest,
        "-3" | "max-timestamp" => OffsetSpec::MaxTimestamp,
        "-4" | "earliest-local" => OffsetSpec::EarliestLocal,
        "-5" | "latest-tiered" => OffsetSpec::LatestTiered,
        "-6" | "earliest-pending-upload" => OffsetSpec::EarliestPendingUpload,
        millis => match millis.parse() {
            Ok(millis @ 0..) => OffsetSpec::Time(Timestamp(millis)),
            _ => return Err("give milliseconds since 1970, or one of the words in --help"),
        },
    })
}
