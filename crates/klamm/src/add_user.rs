//! `klamm add-user`: gives a user a SCRAM password without asking a broker.

use std::io::{self, Write};

use klamm_kraft::{Import, Role};
use klamm_security::sasl::scram::{Edits, ITERATIONS};

use crate::result::CliResult;
use crate::settings::SettingsArgs;
use crate::store::with_admin;

/// Set a user's password for SCRAM-SHA-256 and SCRAM-SHA-512, from a line of standard input.
///
/// It writes to the store that the settings name, so no broker has to run. Without ZooKeeper,
/// none may.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The user's name
    #[arg(long)]
    name: String,
    /// How many rounds a guess at the password costs
    #[arg(long, default_value_t = *ITERATIONS.start(),
          value_parser = clap::value_parser!(u32).range(i64::from(*ITERATIONS.start())..=i64::from(*ITERATIONS.end())))]
    iterations: u32,
    #[command(flatten)]
    settings: SettingsArgs,
}

pub(crate) fn run(args: Args) -> CliResult {
    crate::logging::init(io::stderr)?;
    let config = args.settings.load()?;
    // The store would get a cluster of its own, and could no longer take KRaft's.
    if Import::find(&config, Role::Broker)?.is_some() {
        return Err("the directories are KRaft's: run `klamm import-kraft` first".into());
    }
    let password = io::stdin().lines().next().transpose()?.filter(|line| !line.is_empty());
    let password = password.ok_or("give the password on standard input")?;
    let edits = Edits::set_password(&args.name, &password, args.iterations);
    with_admin(&config, async |admin| {
        Ok(admin.alter_users(&[(args.name.clone(), edits)], Edits::apply).await.remove(0)?)
    })?;
    Ok(writeln!(io::stdout(), "Set the password of {:?}.", args.name)?)
}
