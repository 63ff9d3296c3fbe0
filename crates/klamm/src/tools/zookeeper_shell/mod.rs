//! `zookeeper-shell`: runs one verb from its arguments, or one from each line of standard input.

mod stat;
mod verbs;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{ArgMatches, FromArgMatches, Parser};
use klamm_security::zookeeper_access;
use klamm_store::{Store, ZooKeeperStore};
use regex::Regex;
use zookeeper_client::Client;

use self::verbs::Verb;
use super::{block_on, zookeeper};
use crate::result::CliResult;

/// Scripts skip these lines by their number.
const CONNECTED: &str = "\nWATCHER::\n\nWatchedEvent state:SyncConnected type:None path:null";
const UNKNOWN_VERB: u8 = 127;

/// Read and change ZooKeeper's tree, as zookeeper-shell does
#[derive(clap::Parser)]
pub(super) struct Args {
    #[arg(value_name = "HOST:PORT,...[/CHROOT]")]
    hosts: String,
    /// A file of `zookeeper.ssl.*` settings
    #[arg(long, value_name = "FILE")]
    zk_tls_config_file: Option<PathBuf>,
    /// How long to wait for ZooKeeper
    #[arg(long, value_name = "MS", default_value_t = 30_000)]
    timeout: u32,
    /// ls, get, stat, create, set, delete or deleteall, and its arguments [default: read them]
    #[arg(trailing_var_arg = true)]
    command: Vec<String>,
}

struct Shell {
    store: ZooKeeperStore,
    patience: Duration,
}

pub(super) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    let args = Args::from_arg_matches(matches)?;
    let access = zookeeper_access(&zookeeper::config(&args.hosts, args.zk_tls_config_file)?)?;
    let patience = Duration::from_millis(args.timeout.into());
    writeln!(io::stdout(), "Connecting to {}", args.hosts)?;
    if args.command.is_empty() {
        writeln!(io::stdout(), "Welcome to ZooKeeper!\nJLine support is disabled")?;
    }
    block_on(async {
        let store = ZooKeeperStore::open_as(access, &args.hosts, patience);
        let shell = Shell { store, patience };
        let status = shell.serve(args.command).await;
        shell.store.close().await;
        status
    })
}

impl Shell {
    /// The status is that of the last verb.
    async fn serve(&self, command: Vec<String>) -> CliResult<ExitCode> {
        self.client().await?;
        writeln!(io::stdout(), "{CONNECTED}")?;
        if !command.is_empty() {
            return self.execute(command).await;
        }
        let word = Regex::new(r#""([^"]*)"|'([^']*)'|(\S+)"#)?;
        let mut status = ExitCode::SUCCESS;
        for line in io::stdin().lines() {
            let line = line?;
            let words = word.captures_iter(&line).map(|found| found.extract::<1>().1[0].to_owned());
            let words: Vec<_> = words.collect();
            match words.first().map(String::as_str) {
                None => {}
                Some("quit") => break,
                Some(_) => status = self.execute(words).await?,
            }
        }
        Ok(status)
    }

    async fn execute(&self, words: Vec<String>) -> CliResult<ExitCode> {
        let verb = match Verb::try_parse_from(words) {
            Ok(verb) => verb,
            Err(error) if error.kind() == ErrorKind::InvalidSubcommand => {
                error.print()?;
                return Ok(UNKNOWN_VERB.into());
            }
            Err(error) => return super::report_usage(&error).or_else(complain),
        };
        match verb.run(&self.client().await?).await {
            Ok(output) => io::stdout().write_all(output.as_bytes())?,
            Err(error) => return complain(verb.explain(error).into()),
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn client(&self) -> CliResult<Client> {
        let Self { store, patience } = self;
        let client = tokio::time::timeout(*patience, store.client()).await;
        Ok(client.map_err(|_| format!("{store} did not answer within {patience:?}"))??)
    }
}

/// A verb has failed, and the shell goes on.
fn complain(error: Box<dyn std::error::Error>) -> CliResult<ExitCode> {
    writeln!(io::stderr(), "{error}")?;
    Ok(ExitCode::FAILURE)
}
