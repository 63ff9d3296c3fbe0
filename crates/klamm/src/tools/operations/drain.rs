//! `klamm drain`.

use std::process::ExitCode;

use clap::{ArgMatches, FromArgMatches};
use klamm_protocol::messages::PlanBalanceRequest;

use super::moves::MoveFlags;
use crate::result::CliResult;

/// Plan the moves that empty brokers, and make them. The brokers then get no new replicas
#[derive(clap::Parser)]
pub(crate) struct Args {
    /// The broker to empty; may be repeated
    #[arg(long, required = true, value_name = "ID", value_delimiter = ',')]
    broker: Vec<i32>,
    #[command(flatten)]
    moves: MoveFlags,
}

pub(crate) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    let Args { mut broker, moves } = Args::from_arg_matches(matches)?;
    broker.sort_unstable();
    broker.dedup();
    moves.run(&PlanBalanceRequest::default().with_drained(broker))
}
