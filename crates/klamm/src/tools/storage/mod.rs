//! `kafka-storage`. What it formats is imported by a broker's first start.

mod features;
mod format;
mod info;
mod node;
mod scram;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgMatches, FromArgMatches};
use klamm_metadata::random_id;

use self::node::NodeSettings;
use crate::result::CliResult;

/// Prepare and describe a node's directories, as kafka-storage does
#[derive(clap::Parser)]
#[command(infer_long_args = true)]
pub(super) enum Args {
    /// Describe the directories
    Info {
        /// The node's settings
        #[arg(long, short, value_name = "FILE")]
        config: PathBuf,
    },
    /// Give the directories a cluster's id and its first users
    Format(format::Args),
    /// Print a random id for a cluster or a directory
    RandomUuid,
}

pub(super) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    match Args::from_arg_matches(matches)? {
        Args::Info { config } => return info::run(&NodeSettings::read(&config)?),
        Args::Format(args) => format::run(&args)?,
        Args::RandomUuid => writeln!(io::stdout(), "{}", random_id(&mut fastrand::Rng::new()))?,
    }
    Ok(ExitCode::SUCCESS)
}
