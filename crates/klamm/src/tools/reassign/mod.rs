//! `kafka-reassign-partitions`: moves replicas between brokers and between log directories.

mod cancel;
mod execute;
mod generate;
mod locations;
mod plan;
mod text;
mod throttles;
mod verify;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{ArgGroup, ArgMatches, FromArgMatches};
use klamm_client::{Client, ReplicaCount};

use self::execute::Options;
use self::plan::Plan;
use self::text::Refusal;
use super::block_on;
use super::connect::BootstrapArgs;
use super::java::{self, joined};
use crate::result::CliResult;

/// Move replicas between brokers or disks, as kafka-reassign-partitions does
#[derive(clap::Parser)]
#[command(group = ArgGroup::new("action").required(true))]
#[command(group = ArgGroup::new("of_execute").multiple(true)
    .conflicts_with_all(["generate", "verify", "cancel", "list"]))]
#[command(group = ArgGroup::new("of_generate").multiple(true)
    .conflicts_with_all(["execute", "verify", "cancel", "list"]))]
pub(super) struct Args {
    #[command(flatten)]
    target: BootstrapArgs,
    /// Print a plan that spreads some topics over some brokers, and move nothing
    #[arg(long, group = "action", requires_all = ["topics_to_move_json_file", "broker_list"])]
    generate: bool,
    /// Start the moves of a plan
    #[arg(long, group = "action", requires = "reassignment_json_file")]
    execute: bool,
    /// Print how far a plan is, and remove the throttles once no move is left
    #[arg(long, group = "action", requires = "reassignment_json_file")]
    verify: bool,
    /// Undo the moves of a plan that have not ended, and remove the throttles
    #[arg(long, group = "action", requires = "reassignment_json_file")]
    cancel: bool,
    /// Print the moves between brokers that are under way
    #[arg(long, group = "action")]
    list: bool,
    /// A plan, such as {"partitions": [{"topic": "orders", "partition": 0, "replicas": [2, 3]}]},
    /// where "log_dirs" may give each replica a path or "any"
    #[arg(long, value_name = "FILE", conflicts_with_all = ["generate", "list"])]
    reassignment_json_file: Option<PathBuf>,
    /// A file such as {"topics": [{"topic": "orders"}]}
    #[arg(long, value_name = "FILE", group = "of_generate")]
    topics_to_move_json_file: Option<PathBuf>,
    /// The brokers to spread those topics over, as in 1,2,3
    #[arg(long, value_name = "IDS", group = "of_generate")]
    broker_list: Option<String>,
    /// Take no account of racks
    #[arg(long, group = "of_generate")]
    disable_rack_aware: bool,
    /// Limit each broker's copying to and from others, in bytes a second
    #[arg(long, value_name = "RATE", group = "of_execute", allow_negative_numbers = true)]
    throttle: Option<i64>,
    /// Limit each broker's copying between its directories, in bytes a second
    #[arg(long, value_name = "RATE", group = "of_execute", allow_negative_numbers = true)]
    replica_alter_log_dirs_throttle: Option<i64>,
    /// Go ahead though moves are under way, as to change their throttle
    #[arg(long, group = "of_execute")]
    additional: bool,
    /// Refuse a move that would change a partition's number of replicas
    #[arg(long, group = "of_execute")]
    disallow_replication_factor_change: bool,
    /// How long to wait for a new replica, to give it a log directory
    #[arg(long, value_name = "MS", default_value_t = 10_000)]
    #[arg(conflicts_with_all = ["generate", "verify", "list"])]
    timeout: u64,
    /// Leave the throttles as they are
    #[arg(long, conflicts_with_all = ["generate", "execute", "list"])]
    preserve_throttles: bool,
}

pub(super) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    let args = Args::from_arg_matches(matches)?;
    let client = args.target.client()?;
    let Err(error) = block_on(args.act(&client)) else { return Ok(ExitCode::SUCCESS) };
    let prefix = if error.is::<Refusal>() { "" } else { "Error: " };
    let message = error.downcast_ref().map_or(error.to_string(), java::exception);
    writeln!(io::stdout(), "{prefix}{message}")?;
    Err(error)
}

impl Args {
    async fn act(&self, client: &Client) -> CliResult {
        if let Some((topics, brokers)) =
            self.topics_to_move_json_file.as_ref().zip(self.broker_list.as_ref())
        {
            return generate::run(client, topics, brokers, !self.disable_rack_aware).await;
        }
        let Some(path) = &self.reassignment_json_file else { return list(client).await };
        let plan = Plan::read(path)?;
        let timeout = Duration::from_millis(self.timeout);
        if self.execute {
            return execute::run(client, &plan, &self.options(timeout)).await;
        }
        let is_over = if self.cancel {
            cancel::run(client, &plan, timeout).await?;
            true
        } else {
            verify::run(client, &plan).await?
        };
        if is_over && !self.preserve_throttles {
            throttles::clear(client, &plan).await?;
        }
        Ok(())
    }

    fn options(&self, timeout: Duration) -> Options {
        // A negative rate means none.
        let rate = |flag: Option<i64>| flag.and_then(|rate| rate.try_into().ok());
        Options {
            is_additional: self.additional,
            replication_rate: rate(self.throttle),
            log_dir_rate: rate(self.replica_alter_log_dirs_throttle),
            replica_count: if self.disallow_replication_factor_change {
                ReplicaCount::Fixed
            } else {
                ReplicaCount::MayChange
            },
            timeout,
        }
    }
}

async fn list(client: &Client) -> CliResult {
    let moves = client.reassignments().await?;
    let mut out = io::stdout().lock();
    if moves.is_empty() {
        return Ok(writeln!(out, "No partition reassignments found.")?);
    }
    writeln!(out, "Current partition reassignments:")?;
    for (partition, reassignment) in moves {
        write!(out, "{partition}: replicas: {}.", joined(reassignment.replicas, ","))?;
        for (label, ids) in [("adding", reassignment.adding), ("removing", reassignment.removing)] {
            if !ids.is_empty() {
                write!(out, " {label}: {}.", joined(ids, ","))?;
            }
        }
        writeln!(out)?;
    }
    Ok(())
}
