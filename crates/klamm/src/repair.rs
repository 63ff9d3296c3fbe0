//! `klamm repair`: checks a stopped broker's logs, and salvages the damaged ones.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use klamm_log::{DirOptions, Finding, LogDirs, LogError, OsDisk, RepairMode};
use klamm_protocol::{Offset, TopicPartition};

use crate::result::CliResult;
use crate::settings::SettingsArgs;

/// Check every batch in a stopped broker's log directories. Exits with 1 if damage remains.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    settings: SettingsArgs,
    /// Keep every intact batch, and give up the lost offsets for good. A running broker would
    /// fetch them from another replica, so use this only where there is none
    #[arg(long)]
    execute: bool,
    /// Only this partition, such as orders-0. May be repeated
    #[arg(long = "partition", value_name = "TOPIC-N")]
    partitions: Vec<String>,
}

pub(crate) fn run(args: Args) -> CliResult {
    crate::logging::init(io::stderr)?;
    let paths = args.settings.load()?.log_dirs;
    if let Some(missing) = paths.iter().find(|path| !path.is_dir()) {
        return Err(format!("{missing:?} is not a directory: check log.dirs").into());
    }
    let options = DirOptions::new(fastrand::Rng::new());
    let dirs = match LogDirs::open(Arc::new(OsDisk), &paths, options) {
        Err(LogError::Locked(path)) => {
            return Err(format!("stop the broker that uses {path:?}").into());
        }
        opened => opened?,
    };
    let mode = if args.execute { RepairMode::Execute } else { RepairMode::Check };
    let (mut count, mut printed) = (0, Ok(()));
    let is_wanted = |name: &TopicPartition| {
        args.partitions.is_empty() || args.partitions.contains(&name.to_string())
    };
    let logs = klamm_log::repair(&dirs, mode, is_wanted, |finding| {
        count += 1;
        if let Err(error) = writeln!(io::stdout(), "{}", describe(&finding, mode)) {
            printed = Err(error);
        }
    })?;
    printed?;
    match (count, mode) {
        (0, _) if logs == 0 && !args.partitions.is_empty() => {
            return Err(
                format!("this broker has no log of {}", args.partitions.join(" or ")).into()
            );
        }
        (0, _) => writeln!(io::stdout(), "Logs checked: {logs}. There is no damage.")?,
        (_, RepairMode::Execute) => {
            writeln!(io::stdout(), "Logs checked: {logs}. Repairs: {count}.")?
        }
        (_, RepairMode::Check) => {
            return Err(
                "there is damage. The broker heals it from other replicas when it starts. \
                        If there are none, accept the loss with --execute --partition TOPIC-N"
                    .into(),
            );
        }
    }
    Ok(())
}

fn describe(finding: &Finding, mode: RepairMode) -> String {
    let Finding { partition, path, problem, lost } = finding;
    let range = |Range { start, end }: &Range<Offset>| format!("{start}-{}", *end + -1);
    let offsets: Vec<_> = lost.iter().map(range).collect();
    let verb = if mode == RepairMode::Execute { "Gone" } else { "Missing" };
    let offsets = if offsets.is_empty() { "none that is known".into() } else { offsets.join(", ") };
    format!("{partition}: {path:?} {problem}. {verb} offsets: {offsets}")
}
