//! `klamm balance`.

use std::process::ExitCode;

use clap::{ArgMatches, FromArgMatches};
use klamm_protocol::messages::PlanBalanceRequest;

use super::moves::MoveFlags;
use crate::result::CliResult;

/// Plan the fewest moves that even out the brokers' replicas, leaders and bytes, and make them
#[derive(clap::Parser)]
pub(crate) struct Args {
    #[command(flatten)]
    moves: MoveFlags,
}

pub(crate) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    Args::from_arg_matches(matches)?.moves.run(&PlanBalanceRequest::default())
}
