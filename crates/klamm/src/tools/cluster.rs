//! `kafka-cluster cluster-id` and `unregister`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgMatches, FromArgMatches};
use klamm_client::Client;
use klamm_protocol::BrokerId;
use serde_json::json;

use super::block_on;
use super::settings::ToolSettings;
use crate::result::CliResult;

/// Print a cluster's id or forget a broker, as kafka-cluster does
#[derive(clap::Parser)]
pub(super) enum Args {
    /// Print the id
    ClusterId(Target),
    /// Forget a broker that has been drained and stopped
    Unregister {
        #[command(flatten)]
        target: Target,
        /// The broker
        #[arg(long, short)]
        id: i32,
        /// Print an object of JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
pub(super) struct Target {
    /// The brokers to connect to
    #[arg(long, short, value_name = "HOST:PORT,...")]
    bootstrap_server: String,
    /// A file of client settings, such as those of TLS and SASL
    #[arg(long, short, visible_alias = "config", value_name = "FILE")]
    command_config: Option<PathBuf>,
}

impl Target {
    fn client(&self) -> CliResult<Client> {
        let settings = ToolSettings::load(self.command_config.as_deref(), &[])?;
        settings.into_client(Some(&self.bootstrap_server), "adminclient-1")
    }
}

pub(super) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    let line = match Args::from_arg_matches(matches)? {
        Args::ClusterId(target) => {
            let client = target.client()?;
            let id = block_on(async { Ok(client.cluster().await?.cluster_id) })?;
            format!("Cluster ID: {}", id.ok_or("No cluster ID found.")?)
        }
        Args::Unregister { target, id, json } => {
            let client = target.client()?;
            block_on(async { Ok(client.unregister(BrokerId(id)).await?) })?;
            if json {
                json!({"unregistered": id}).to_string()
            } else {
                format!("Broker {id} is no longer registered.")
            }
        }
    };
    writeln!(io::stdout(), "{line}")?;
    Ok(ExitCode::SUCCESS)
}
