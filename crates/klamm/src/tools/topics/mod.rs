//! `kafka-topics`: lists, describes, creates, grows and deletes topics.

mod brokers;
mod description;
mod tree;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{ArgGroup, ArgMatches, FromArgMatches};
use klamm_client::{Error, NewTopic};
use klamm_protocol::{BrokerId, ErrorCode, TopicId, TopicName};

use self::description::{Description, Filters};
use super::connect::BootstrapArgs;
use super::zookeeper::ZooKeeper;
use super::{block_on, java};
use crate::result::CliResult;
use crate::store::with_admin;

const COLLISION_WARNING: &str = "WARNING: Due to limitations in metric names, topics with a period \
    ('.') or underscore ('_') could collide. To avoid issues it is best to use either, but not \
    both.";

/// List, describe, create, grow or delete topics, as kafka-topics does
#[derive(clap::Parser)]
#[command(group = ArgGroup::new("action").required(true))]
pub(super) struct Args {
    #[command(flatten)]
    target: BootstrapArgs,
    #[command(flatten)]
    zookeeper: ZooKeeper,
    /// Print the names of topics
    #[arg(long, group = "action")]
    list: bool,
    /// Print topics with their settings and partitions
    #[arg(long, group = "action")]
    describe: bool,
    /// Create a topic
    #[arg(long, group = "action", requires = "topic")]
    create: bool,
    /// Add partitions to topics
    #[arg(long, group = "action", requires_all = ["topic", "partitions"])]
    alter: bool,
    /// Delete topics
    #[arg(long, group = "action", requires = "topic")]
    delete: bool,
    /// The topic's name; except with --create, a regular expression
    #[arg(long)]
    topic: Option<String>,
    /// The id of the topic to describe
    #[arg(long, allow_hyphen_values = true)]
    #[arg(conflicts_with_all = ["list", "create", "alter", "delete"])]
    topic_id: Option<TopicId>,
    /// The number of partitions [default: the broker's]
    #[arg(long, allow_negative_numbers = true)]
    #[arg(conflicts_with_all = ["list", "describe", "delete"])]
    partitions: Option<i32>,
    /// The number of replicas of a new topic [default: the broker's]
    #[arg(long, allow_negative_numbers = true)]
    #[arg(conflicts_with_all = ["list", "describe", "alter", "delete"])]
    replication_factor: Option<i16>,
    /// The brokers of each partition, as in 1:2,2:3
    #[arg(long, value_name = "REPLICAS")]
    #[arg(conflicts_with_all = ["list", "describe", "delete", "replication_factor"])]
    replica_assignment: Option<String>,
    /// A setting of a new topic; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    #[arg(conflicts_with_all = ["list", "describe", "alter", "delete"])]
    config: Vec<String>,
    /// Succeed if there is no topic to describe, alter or delete
    #[arg(long, conflicts_with_all = ["list", "create"])]
    if_exists: bool,
    /// Succeed if the topic to create is already there
    #[arg(long, conflicts_with_all = ["list", "describe", "alter", "delete"])]
    if_not_exists: bool,
    /// Leave out the topics of offsets and transactions
    #[arg(long)]
    exclude_internal: bool,
    #[command(flatten)]
    filters: Filters,
}

/// Where the topics are: behind brokers, or in ZooKeeper's tree.
trait Topics {
    async fn ids(&self) -> Result<BTreeMap<TopicName, TopicId>, Error>;
    async fn describe(&self, names: &[TopicName]) -> Result<Vec<Description>, Error>;
    async fn create(&self, name: &TopicName, topic: NewTopic) -> Result<(), Error>;
    /// `placed` has the replicas of every partition, the present ones included.
    async fn grow(
        &self,
        name: &TopicName,
        count: i32,
        placed: Option<&[Vec<BrokerId>]>,
    ) -> Result<(), Error>;
    async fn delete(&self, names: &[TopicName]) -> Result<(), Error>;
}

pub(super) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    let args = Args::from_arg_matches(matches)?;
    if args.create && args.partitions.is_some() && args.replica_assignment.is_some() {
        return Err("--create takes either --partitions or --replica-assignment.".into());
    }
    let outcome = if let Some(config) = args.zookeeper.config()? {
        with_admin(&config, async |admin| args.act(admin).await)
    } else {
        block_on(args.act(&args.target.client()?))
    };
    let Err(error) = outcome else { return Ok(ExitCode::SUCCESS) };
    writeln!(io::stdout(), "Error while executing topic command : {error}")?;
    Err(error.downcast_ref().map_or(error.to_string(), java::exception).into())
}

impl Args {
    async fn act(&self, topics: &impl Topics) -> CliResult {
        if self.create {
            return self.create(topics).await;
        }
        let names = self.select(topics.ids().await?)?;
        let mut out = io::stdout();
        if self.list {
            writeln!(out, "{}", java::joined(&names, "\n"))?;
        } else if self.describe {
            for mut description in topics.describe(&names).await? {
                // Kafka's tool finds no eligible replicas by id.
                if self.topic_id.is_some() {
                    description.partitions.iter_mut().for_each(|row| row.eligible = None);
                }
                description.write(&self.filters, &mut out)?;
            }
        } else if let Some(count) = self.partitions {
            let placed = self.assignment()?;
            for name in &names {
                topics.grow(name, count, placed.as_deref()).await?;
            }
        } else {
            topics.delete(&names).await?;
        }
        Ok(())
    }

    async fn create(&self, topics: &impl Topics) -> CliResult {
        let name = self.topic.as_deref().unwrap_or_default();
        let topic = self.new_topic()?;
        if name.contains(['.', '_']) {
            writeln!(io::stdout(), "{COLLISION_WARNING}")?;
        }
        match topics.create(&name.into(), topic).await {
            Ok(()) => Ok(writeln!(io::stdout(), "Created topic {name}.")?),
            Err(error)
                if self.if_not_exists && error.code() == Some(ErrorCode::TopicAlreadyExists) =>
            {
                Ok(())
            }
            Err(error) => Err(error.into()),
        }
    }

    fn new_topic(&self) -> CliResult<NewTopic> {
        let Self { partitions, replication_factor, .. } = *self;
        if replication_factor.is_some_and(|count| count < 1) {
            return Err("The replication factor must be between 1 and 32767 inclusive".into());
        }
        if partitions.is_some_and(|count| count < 1) {
            return Err("The partitions must be greater than 0".into());
        }
        let pairs = self.config.iter().map(|pair| pair.split_once('='));
        let configs =
            pairs.map(|pair| pair.map(|(key, text)| (key.trim().into(), text.trim().into())));
        let configs = configs.collect::<Option<_>>().ok_or(
            "requirement failed: Invalid topic config: all configs to be added \
             must be in the format \"key=val\".",
        )?;
        let assignment = self.assignment()?.unwrap_or_default();
        Ok(NewTopic { partitions, replication_factor, assignment, configs })
    }

    fn assignment(&self) -> CliResult<Option<Vec<Vec<BrokerId>>>> {
        let Some(text) = &self.replica_assignment else { return Ok(None) };
        let replicas =
            |ids: &str| ids.split(':').map(|id| id.trim().parse().map(BrokerId)).collect();
        let placed: Result<_, _> = text.split(',').map(replicas).collect();
        Ok(Some(
            placed.map_err(|_| format!("The replica assignment {text:?} is not like 1:2,2:3"))?,
        ))
    }

    /// The topics that the flags name. Only a list may be empty without `--if-exists`.
    fn select(&self, mut all: BTreeMap<TopicName, TopicId>) -> CliResult<Vec<TopicName>> {
        all.retain(|name, _| !(self.exclude_internal && name.is_internal()));
        let missing = if let Some(wanted) = self.topic_id {
            all.retain(|_, id| *id == wanted);
            Some(format!("TopicId '{wanted}' does not exist as expected"))
        } else if let Some(text) = &self.topic {
            let pattern = java::topic_pattern(text)?;
            all.retain(|name, _| pattern.is_match(name));
            Some(format!("Topic '{text}' does not exist as expected"))
        } else {
            None
        };
        match missing.filter(|_| all.is_empty() && !self.list && !self.if_exists) {
            Some(missing) => Err(missing.into()),
            None => Ok(all.into_keys().collect()),
        }
    }
}
