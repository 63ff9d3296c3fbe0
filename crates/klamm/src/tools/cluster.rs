//! `kafka-cluster cluster-id`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgMatches, FromArgMatches};

use super::block_on;
use super::settings::ToolSettings;
use crate::result::CliResult;

/// Print a cluster's id, as kafka-cluster does
#[derive(clap::Parser)]
pub(super) enum Args {
    /// Print the id
    ClusterId {
        /// The brokers to connect to
        #[arg(long, short, value_name = "HOST:PORT,...")]
        bootstrap_server: String,
        /// A file of client settings, such as those of TLS and SASL
        #[arg(long, short, visible_alias = "config", value_name = "FILE")]
        command_config: Option<PathBuf>,
    },
}

pub(super) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    let Args::ClusterId { bootstrap_server, command_config } = Args::from_arg_matches(matches)?;
    let settings = ToolSettings::load(command_config.as_deref(), &[])?;
    let client = settings.into_client(Some(&bootstrap_server), "adminclient-1")?;
    let id = block_on(async { Ok(client.cluster().await?.cluster_id) })?;
    writeln!(io::stdout(), "Cluster ID: {}", id.ok_or("No cluster ID found.")?)?;
    Ok(ExitCode::SUCCESS)
}
