//! `kafka-transactions`: shows transactions and producers, and ends those that hang.

mod coordinators;
mod partitions;
mod table;

use std::process::ExitCode;
use std::time::Duration;

use clap::{ArgMatches, FromArgMatches};
use klamm_client::Client;

use self::coordinators::{Describe, List};
use self::partitions::{Abort, DescribeProducers, FindHanging};
use super::block_on;
use super::connect::BootstrapArgs;
use crate::result::CliResult;

/// What a terminated id is left with, until its producer starts again and gives its own.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(30);

/// Show transactions and end those that hang, as kafka-transactions does
#[derive(clap::Parser)]
pub(super) struct Args {
    #[command(flatten)]
    target: BootstrapArgs,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    List(List),
    Describe(Describe),
    DescribeProducers(DescribeProducers),
    FindHanging(FindHanging),
    Abort(Abort),
    /// Abort an id's open transaction in all its partitions, and fence its producer
    #[command(name = "forceTerminateTransaction")]
    ForceTerminate {
        #[arg(long = "transactionalId", value_name = "ID")]
        id: String,
    },
}

pub(super) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    let Args { target, verb } = Args::from_arg_matches(matches)?;
    block_on(verb.run(&target.client()?))?;
    Ok(ExitCode::SUCCESS)
}

impl Verb {
    async fn run(self, client: &Client) -> CliResult {
        match self {
            Self::List(verb) => verb.run(client).await,
            Self::Describe(verb) => verb.run(client).await,
            Self::DescribeProducers(verb) => verb.run(client).await,
            Self::FindHanging(verb) => verb.run(client).await,
            Self::Abort(verb) => verb.run(client).await,
            Self::ForceTerminate { id } => {
                let fenced = client.fence_producer(&id, TRANSACTION_TIMEOUT).await;
                fenced.map_err(|error| format!("Cannot terminate {id:?}: {error}"))?;
                Ok(())
            }
        }
    }
}
