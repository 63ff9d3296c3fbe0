//! `kafka-features`: shows and changes the levels of a cluster's features.

mod releases;
mod update;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{ArgMatches, FromArgMatches};
use klamm_client::Client;
use klamm_protocol::BrokerId;

use self::releases::{FEATURES, METADATA_VERSION};
use self::update::{DowngradeArgs, Levels, Update, name_and_level};
use super::block_on;
use super::connect::BootstrapArgs;
use crate::result::CliResult;

/// Show or change the levels of features, as kafka-features does
#[derive(clap::Parser)]
pub(super) struct Args {
    #[command(flatten)]
    target: BootstrapArgs,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Print each feature's level, and the levels that a broker could run
    Describe {
        /// The broker to ask [default: any]
        #[arg(long, value_name = "ID", value_parser = clap::value_parser!(i32).range(0..))]
        node_id: Option<i32>,
    },
    /// Raise the levels of features
    Upgrade {
        #[command(flatten)]
        levels: Levels,
        /// Check the change, and do not make it
        #[arg(long)]
        dry_run: bool,
    },
    /// Lower the levels of features
    Downgrade {
        #[command(flatten)]
        levels: Levels,
        #[command(flatten)]
        how: DowngradeArgs,
    },
    /// Lower features to level 0
    Disable {
        /// A feature's name; may be repeated
        #[arg(long, required = true, value_name = "NAME")]
        feature: Vec<String>,
        #[command(flatten)]
        how: DowngradeArgs,
    },
    /// Print the levels that a release of Kafka stands for
    VersionMapping {
        #[arg(long, value_name = "RELEASE", default_value = releases::LATEST)]
        release_version: String,
    },
    /// Print what a level needs of other features in Kafka
    FeatureDependencies {
        /// May be repeated
        #[arg(long, required = true, value_name = "NAME=LEVEL", value_parser = name_and_level)]
        feature: Vec<(String, i16)>,
    },
}

pub(super) fn run(matches: &ArgMatches) -> CliResult<ExitCode> {
    let Args { target, verb } = Args::from_arg_matches(matches)?;
    let apply = |update: Update| block_on(update.run(&target.client()?));
    match verb {
        Verb::Describe { node_id } => block_on(describe(&target.client()?, node_id.map(BrokerId)))?,
        Verb::Upgrade { levels, dry_run } => apply(Update::upgrade(levels, dry_run)?)?,
        Verb::Downgrade { levels, how } => apply(Update::downgrade(levels, &how)?)?,
        Verb::Disable { feature, how } => apply(Update::disable(feature, &how)?)?,
        Verb::VersionMapping { release_version } => print_mapping(&release_version)?,
        Verb::FeatureDependencies { feature } => {
            feature.iter().try_for_each(|(name, level)| print_dependencies(name, *level))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn describe(client: &Client, broker: Option<BrokerId>) -> CliResult {
    let features = client.features(broker).await?;
    let epoch = features.epoch.map_or("-".into(), |epoch| epoch.to_string());
    for (name, range) in &features.supported {
        let finalized = features.levels.get(name).copied().unwrap_or(0);
        let [min, max, finalized] = [*range.start(), *range.end(), finalized].map(|level| {
            if name == METADATA_VERSION {
                releases::name_of(level).unwrap_or_else(|| format!("UNKNOWN {level}"))
            } else {
                level.to_string()
            }
        });
        writeln!(
            io::stdout(),
            "Feature: {name:40}  SupportedMinVersion: {min:15}  SupportedMaxVersion: {max:15}  \
             FinalizedVersionLevel: {finalized:15}  Epoch: {epoch}"
        )?;
    }
    Ok(())
}

fn print_mapping(release: &str) -> CliResult {
    let version = releases::metadata_version(release)?;
    writeln!(io::stdout(), "{METADATA_VERSION}={version} ({release})")?;
    for (name, level) in releases::levels_at(version) {
        writeln!(io::stdout(), "{name}={level}")?;
    }
    Ok(())
}

fn print_dependencies(name: &str, level: i16) -> CliResult {
    let unknown = || format!("Kafka has no level {level} of {name}.");
    let mut out = io::stdout();
    if name == METADATA_VERSION {
        let release = releases::name_of(level).ok_or_else(unknown)?;
        return Ok(writeln!(out, "{name}={level} ({release}) has no dependencies.")?);
    }
    let feature = FEATURES.iter().find(|feature| feature.name == name).ok_or_else(unknown)?;
    let needs = std::iter::once(None).chain(feature.levels.iter().map(|(_, needed)| *needed));
    let (_, needed) = (0..).zip(needs).find(|(each, _)| *each == level).ok_or_else(unknown)?;
    let Some(release) = needed else {
        return Ok(writeln!(out, "{name}={level} has no dependencies.")?);
    };
    let version = releases::metadata_version(release)?;
    Ok(writeln!(out, "{name}={level} requires:\n    {METADATA_VERSION}={version} ({release})")?)
}
