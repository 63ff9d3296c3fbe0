//! `klamm metadata`: copies the cluster's tree out of a store and into one, or rebuilds it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use klamm_metadata::{export_tree, import_tree};
use tempfile::NamedTempFile;

use crate::rebuild;
use crate::result::CliResult;
use crate::settings::SettingsArgs;
use crate::store::{reading_store, with_store};

/// Back up, restore, move or rebuild the topics and settings.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the tree of the store that the settings name, as JSON. Brokers may be running.
    Export {
        #[command(flatten)]
        settings: SettingsArgs,
        /// Write to this file, which only its owner can read: an export holds credentials
        #[arg(long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Write an export from standard input to the store that the settings name, which must be empty.
    Import(SettingsArgs),
    /// Print which logs this broker's directories hold, as JSON, for `rebuild`.
    Scan(SettingsArgs),
    /// Make topics and assignments from the logs, in the store that the settings name. Stop every broker first.
    Rebuild(rebuild::Args),
}

pub(crate) fn run(args: Args) -> CliResult {
    crate::logging::init(io::stderr)?;
    match args.action {
        Action::Export { settings, output } => {
            let exported =
                reading_store(&settings.load()?, async |store| Ok(export_tree(&**store).await?))?;
            match output {
                Some(path) => write_private(&path, &exported)
                    .map_err(|error| format!("cannot write {path:?}: {error}"))?,
                None => writeln!(io::stdout(), "{exported}")?,
            }
        }
        Action::Import(settings) => {
            let config = settings.load()?;
            let exported = io::read_to_string(io::stdin())?;
            let count =
                with_store(&config, async |store| Ok(import_tree(&**store, &exported).await?))?;
            writeln!(io::stdout(), "Imported {count} znodes.")?;
        }
        Action::Scan(settings) => {
            writeln!(io::stdout(), "{}", rebuild::scan(&settings.load()?)?.encode())?;
        }
        Action::Rebuild(args) => writeln!(io::stdout(), "{}", rebuild::run(args)?)?,
    }
    Ok(())
}

/// Replaces the file at `path` with one of mode 0600. The old file is not written to, as others may
/// have it open, and it stays whole if this fails.
fn write_private(path: &Path, text: &str) -> io::Result<()> {
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        // A pipe or a device keeps nothing, and must not be replaced.
        return writeln!(File::options().write(true).open(path)?, "{text}");
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let directory = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    // A temporary file has mode 0600 from its creation.
    let mut file = NamedTempFile::new_in(directory)?;
    writeln!(file, "{text}")?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    File::open(directory)?.sync_all()
}
