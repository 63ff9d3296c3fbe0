//! `klamm metadata`: copies the cluster's tree out of one store and into another.

use std::io::{self, Write};

use klamm_metadata::{export_tree, import_tree};

use crate::Outcome;
use crate::settings::SettingsArgs;
use crate::store::with_store;

/// Export or import topics and settings, to move a broker from its embedded store to ZooKeeper.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the tree of the store that the settings name, as JSON. Stop the brokers first.
    Export(SettingsArgs),
    /// Write an export from standard input to the store that the settings name, which must be empty.
    Import(SettingsArgs),
}

pub(crate) fn run(args: Args) -> Outcome {
    crate::logging::init(io::stderr)?;
    match args.action {
        Action::Export(settings) => {
            let exported =
                with_store(&settings.load()?, async |store| Ok(export_tree(&**store).await?))?;
            writeln!(io::stdout(), "{exported}")?;
        }
        Action::Import(settings) => {
            let config = settings.load()?;
            let exported = io::read_to_string(io::stdin())?;
            let count =
                with_store(&config, async |store| Ok(import_tree(&**store, &exported).await?))?;
            writeln!(io::stdout(), "Imported {count} znodes.")?;
        }
    }
    Ok(())
}
