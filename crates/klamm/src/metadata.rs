//! `klamm metadata`: copies the cluster's tree out of one store and into another.

use std::io::{self, Write};

use klamm_config::BrokerConfig;
use klamm_metadata::{MetadataError, Store, export_tree, import_tree, open_store};

use crate::Outcome;
use crate::settings::SettingsArgs;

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
            let exported = with_store(&settings.load()?, async |store| export_tree(store).await)?;
            writeln!(io::stdout(), "{exported}")?;
        }
        Action::Import(settings) => {
            let config = settings.load()?;
            let exported = io::read_to_string(io::stdin())?;
            let count = with_store(&config, async |store| import_tree(store, &exported).await)?;
            writeln!(io::stdout(), "Imported {count} znodes.")?;
        }
    }
    Ok(())
}

/// Unlike a broker, a command gives up on a ZooKeeper that is not there.
fn with_store<T>(
    config: &BrokerConfig,
    work: impl AsyncFnOnce(&dyn Store) -> Result<T, MetadataError>,
) -> Outcome<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let store = open_store(config).await?;
        let patience = config.zookeeper_session_timeout;
        let connected = tokio::time::timeout(patience, store.session()).await;
        connected.map_err(|_| format!("{store} did not answer within {patience:?}"))??;
        let result = work(&*store).await;
        store.close().await;
        Ok(result?)
    })
}
