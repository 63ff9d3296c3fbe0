//! `klamm import-kraft`: the import that a broker's start makes, for a node that is only a
//! controller, or as a check.

use std::collections::BTreeMap;
use std::io::{self, Write};

use klamm_config::translation::{Entry, identity, resolve};
use klamm_config::{BrokerConfig, ConfigError, Origin};
use klamm_kraft::{Import, Role};
use klamm_protocol::BrokerId;

use crate::result::CliResult;
use crate::settings::SettingsArgs;
use crate::store::with_store;

/// The keys of a controller's settings that matter to an import, and the beginnings of more.
const CONTROLLER_KEYS: [&str; 12] = [
    "broker.id",
    "node.id",
    "log.dir",
    "metadata.log.dir",
    "zookeeper.",
    "klamm.zookeeper.",
    "klamm.jaas.",
    "klamm.default.truststore.",
    "password.encoder.",
    "klamm.ignored.stored.settings",
    "config.providers",
    "klamm.allowed.config.providers",
];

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
    Ok((settings.load()?, Role::Broker))
}

/// The settings to import with on a node that is only a controller, whose own are no broker's.
pub(crate) fn controller_config<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    variables: &BTreeMap<String, String>,
) -> Result<BrokerConfig, ConfigError> {
    let matters = |entry: &&Entry| {
        let key = identity(&entry.name);
        CONTROLLER_KEYS.iter().any(|start| key.starts_with(start))
    };
    let mut entries = Vec::from_iter(entries.filter(matters).cloned());
    // Its id is never registered, so it may be a reserved one.
    let (name, text) = ("reserved.broker.max.id".into(), i32::MAX.to_string());
    entries.push(Entry { name, text, origin: Origin::Override });
    resolve(entries.iter(), variables, |_| ())
}
