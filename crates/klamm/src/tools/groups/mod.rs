//! `kafka-consumer-groups`: lists, describes and deletes groups, and resets their offsets.

mod delete;
mod describe;
mod list;
mod reset;
mod scenario;
mod table;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::str::FromStr;
use std::time::Duration;

use clap::{ArgGroup, ArgMatches, FromArgMatches};
use klamm_client::Client;
use klamm_protocol::{TopicName, TopicPartition};

use self::describe::View;
use self::list::Column;
pub(super) use self::list::consumer_groups;
use self::scenario::Scenario;
use super::block_on;
use super::connect::Target;
use crate::Outcome;

/// These would ignore a state or a type, and change more groups than were meant.
const CHANGES: [&str; 3] = ["delete", "delete_offsets", "reset_offsets"];

/// List, describe, delete or reset consumer groups, as kafka-consumer-groups does
#[derive(clap::Parser)]
#[command(group = ArgGroup::new("action").required(true))]
#[command(group = ArgGroup::new("whom"), group = ArgGroup::new("view").conflicts_with_all(CHANGES))]
pub(super) struct Args {
    #[command(flatten)]
    target: Target,
    /// Print the ids of groups
    #[arg(long, group = "action", conflicts_with_all = ["whom", "members", "offsets", "topic"])]
    list: bool,
    /// Print the offsets and lag of groups, or their --members or --state
    #[arg(long, group = "action", requires = "whom", conflicts_with_all = ["topic", "kind"])]
    describe: bool,
    /// Delete groups that have no members
    #[arg(long, group = "action", requires = "whom", conflicts_with = "topic")]
    delete: bool,
    /// Delete a group's offsets in topics that it no longer reads
    #[arg(long, group = "action", requires_all = ["group", "topic"])]
    #[arg(conflicts_with = "all_groups")]
    delete_offsets: bool,
    /// Move the offsets of groups that have no members
    #[arg(long, group = "action", requires = "whom")]
    reset_offsets: bool,
    /// A group; may be repeated
    #[arg(long, group = "whom")]
    group: Vec<String>,
    /// Every consumer group
    #[arg(long, group = "whom")]
    all_groups: bool,
    /// A topic, or some of its partitions as in orders:0,1; may be repeated
    #[arg(long)]
    topic: Vec<Scope>,
    /// Every partition for which the group has an offset
    #[arg(long, conflicts_with = "topic")]
    all_topics: bool,
    /// Describe offsets and lag, which is the default
    #[arg(long, group = "view")]
    offsets: bool,
    /// Describe members
    #[arg(long, group = "view")]
    members: bool,
    /// Describe the state; with --list, show it and keep only any states given
    #[arg(long, group = "view", value_name = "STATES", num_args = 0..=1, default_missing_value = "")]
    state: Option<String>,
    /// With --list, show the type and keep only any types given: classic, consumer
    #[arg(long = "type", value_name = "TYPES", num_args = 0..=1, default_missing_value = "")]
    #[arg(conflicts_with_all = CHANGES)]
    kind: Option<String>,
    /// Describe epochs and assignments too
    #[arg(long)]
    verbose: bool,
    #[command(flatten)]
    scenario: Scenario,
    /// Carry out the reset
    #[arg(long)]
    execute: bool,
    /// Only show the reset, which is the default
    #[arg(long, conflicts_with_all = ["execute", "delete", "delete_offsets"])]
    dry_run: bool,
    /// Show the reset as CSV
    #[arg(long)]
    export: bool,
    /// How long to keep trying
    #[arg(long, value_name = "MS", default_value_t = 30_000)]
    timeout: u64,
}

pub(super) fn run(matches: &ArgMatches) -> Outcome<ExitCode> {
    let args = Args::from_arg_matches(matches)?;
    let client = args.target.client()?.with_patience(Duration::from_millis(args.timeout));
    match block_on(args.act(&client)) {
        // Kafka's tool reports what the cluster refuses on standard output, and still succeeds.
        Err(error) if error.is::<Failure>() || error.is::<klamm_client::Error>() => {
            print_error(format!("Executing consumer group command failed due to {error}"))?;
            eprintln!("{error}");
        }
        outcome => outcome?,
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    async fn act(&self, client: &Client) -> Outcome {
        if self.list {
            let states = self.state.as_deref().map(Column::of_states).transpose()?;
            let types = self.kind.as_deref().map(Column::of_types).transpose()?;
            return list::print(client, states.as_ref(), types.as_ref()).await;
        }
        let mut ids = self.group.clone();
        if self.all_groups {
            ids.extend(consumer_groups(client).await?.into_iter().map(|group| group.id));
        }
        match &ids[..] {
            _ if self.describe => describe::print(client, &ids, self.view()?, self.verbose).await,
            _ if self.delete => delete::groups(client, &ids).await,
            _ if self.reset_offsets => reset::run(client, &ids, self).await,
            [id] => delete::offsets(client, id, &self.topic).await,
            _ => Err("--delete-offsets takes one --group.".into()),
        }
    }

    fn view(&self) -> Outcome<View> {
        match self.state.as_deref() {
            Some("") => Ok(View::State),
            Some(_) => Err("--describe does not take a value for --state.".into()),
            None => Ok(if self.members { View::Members } else { View::Offsets }),
        }
    }
}

/// `topic`, or `topic:0,1`.
#[derive(Clone)]
struct Scope {
    topic: TopicName,
    indexes: Option<Vec<i32>>,
}

impl FromStr for Scope {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (topic, indexes) =
            text.split_once(':').map_or((text, None), |(it, rest)| (it, Some(rest)));
        let indexes = indexes.map(|text| text.split(',').map(|it| it.trim().parse()).collect());
        Ok(Self { topic: topic.into(), indexes: indexes.transpose()? })
    }
}

impl Scope {
    async fn partitions(&self, client: &Client) -> klamm_client::Result<Vec<TopicPartition>> {
        let indexes = match &self.indexes {
            Some(indexes) => indexes.clone(),
            None => client.topic(&self.topic).await?.partitions.iter().map(|it| it.index).collect(),
        };
        Ok(indexes
            .into_iter()
            .map(|index| TopicPartition::new(self.topic.clone(), index))
            .collect())
    }
}

/// Something that the cluster stands in the way of, as opposed to a misuse of the tool.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Failure(String);

fn failure(reason: impl Display) -> Box<dyn std::error::Error> {
    Box::new(Failure(reason.to_string()))
}

fn print_error(message: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "\nError: {message}")
}
