//! `klamm import-kraft`: the import that a broker's start makes, for a node that is only a
//! controller, or as a check.

use std::io::{self, Write};

use klamm_config::BrokerConfig;
use klamm_config::translation::identity;
use klamm_kraft::{Import, Role};
use klamm_protocol::BrokerId;

use crate::controller_config::controller_config;
use crate::result::CliResult;
use crate::settings::SettingsArgs;
use crate::store::with_store;

/// Import a stopped KRaft node's metadata, and exit. Kafka will not start on its directories again.
///
/// `klamm serve` does this by itself. A node that is only a controller needs this command.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only say whether this node's directories can be imported, and change nothing
    #[arg(long)]
    check: bool,
    /// The voters that are left, if a majority is lost. What only the others had is lost too
    #[arg(long, value_name = "ID,...", value_delimiter = ',',
          value_parser = clap::value_parser!(i32).range(0..))]
    voters: Vec<i32>,
    #[command(flatten)]
    settings: SettingsArgs,
}

pub(crate) fn run(args: Args) -> CliResult {
    crate::logging::init(io::stderr)?;
    let (config, role) = load(args.settings)?;
    let Some(mut import) = Import::find(&config, role)? else {
        return Ok(writeln!(
            io::stdout(),
            "No directory is KRaft's, so there is nothing to import."
        )?);
    };
    if !args.voters.is_empty() {
        import.set_voters(args.voters.into_iter().map(BrokerId).collect());
    }
    if args.check {
        return Ok(writeln!(io::stdout(), "This node can be imported: {}.", import.check()?)?);
    }
    if role == Role::Controller && config.zookeeper_connect.is_none() {
        return Err("a controller has no store of its own: set zookeeper.connect".into());
    }
    with_store(&config, async |store| Ok(import.run(&**store).await?))?;
    Ok(writeln!(io::stdout(), "Imported.")?)
}

fn load(settings: SettingsArgs) -> CliResult<(BrokerConfig, Role)> {
    if !settings.container {
        let sources = settings.sources()?;
        let entries = sources.entries(&[])?;
        let roles = entries.iter().rfind(|entry| identity(&entry.name) == "process.roles");
        if roles.is_some_and(|roles| roles.text.trim() == "controller") {
            return Ok((controller_config(entries.iter(), &sources.variables)?, Role::Controller));
        }
    }
    settings.load_node()
}
