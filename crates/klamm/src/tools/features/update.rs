//! The verbs that change levels.

use std::collections::BTreeMap;
use std::io::{self, Write};

use clap::ArgGroup;
use klamm_client::{Client, FeatureUpdate, LevelChange};

use super::releases::{self, METADATA_VERSION};
use crate::result::CliResult;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("wanted").required(true).multiple(true))]
pub(super) struct Levels {
    /// A feature and its new level; may be repeated
    #[arg(long, group = "wanted", value_name = "NAME=LEVEL", value_parser = name_and_level)]
    feature: Vec<(String, i16)>,
    /// Take every feature to its level in this release of Kafka
    #[arg(long, group = "wanted", value_name = "RELEASE")]
    #[arg(conflicts_with_all = ["feature", "metadata"])]
    release_version: Option<String>,
    /// Take only metadata.version there
    #[arg(long, group = "wanted", value_name = "RELEASE")]
    metadata: Option<String>,
}

#[derive(clap::Args)]
pub(super) struct DowngradeArgs {
    /// Go ahead even if metadata would be lost
    #[arg(long = "unsafe")]
    is_unsafe: bool,
    /// Check the change, and do not make it
    #[arg(long)]
    dry_run: bool,
}

impl Levels {
    fn into_pairs(self) -> CliResult<Vec<(String, i16)>> {
        let mut pairs = self.feature;
        if let Some(release) = self.release_version.as_ref().or(self.metadata.as_ref()) {
            let version = releases::metadata_version(release)?;
            pairs.push((METADATA_VERSION.into(), version));
            if self.release_version.is_some() {
                pairs
                    .extend(releases::levels_at(version).map(|(name, level)| (name.into(), level)));
            }
        }
        Ok(pairs)
    }
}

pub(super) struct Update {
    verb: &'static str,
    request: FeatureUpdate,
}

impl Update {
    pub(super) fn upgrade(levels: Levels, is_dry_run: bool) -> CliResult<Self> {
        if let Some((name, _)) = levels.feature.iter().find(|(_, level)| *level == 0) {
            return Err(
                format!("Level 0 turns {name} off, which is no upgrade: use disable.").into()
            );
        }
        let mut levels = by_name(levels.into_pairs()?)?;
        // A release has level 0 for the features that came after it.
        levels.retain(|_, level| *level > 0);
        let request = FeatureUpdate { levels, change: LevelChange::Upgrade, is_dry_run };
        Ok(Self { verb: "upgrade", request })
    }

    pub(super) fn downgrade(levels: Levels, how: &DowngradeArgs) -> CliResult<Self> {
        Self::lower("downgrade", levels.into_pairs()?, how)
    }

    pub(super) fn disable(names: Vec<String>, how: &DowngradeArgs) -> CliResult<Self> {
        Self::lower("disable", names.into_iter().map(|name| (name, 0)).collect(), how)
    }

    fn lower(
        verb: &'static str,
        pairs: Vec<(String, i16)>,
        how: &DowngradeArgs,
    ) -> CliResult<Self> {
        let change =
            if how.is_unsafe { LevelChange::UnsafeDowngrade } else { LevelChange::SafeDowngrade };
        let request = FeatureUpdate { levels: by_name(pairs)?, change, is_dry_run: how.dry_run };
        Ok(Self { verb, request })
    }

    pub(super) async fn run(self, client: &Client) -> CliResult {
        let Self { verb, request } = self;
        let (done, failed) =
            if request.is_dry_run { ("can be", "Can not") } else { ("was", "Could not") };
        let mut failures = 0;
        for (name, result) in client.update_features(&request).await {
            let target = if verb == "disable" {
                String::new()
            } else {
                format!(" to {}", request.levels[&name])
            };
            match result {
                Ok(()) => writeln!(io::stdout(), "{name} {done} {verb}d{target}.")?,
                Err(error) => {
                    failures += 1;
                    writeln!(io::stdout(), "{failed} {verb} {name}{target}. {error}")?;
                }
            }
        }
        if failures > 0 {
            return Err(
                format!("{failures} out of {} operation(s) failed.", request.levels.len()).into()
            );
        }
        Ok(())
    }
}

fn by_name(pairs: Vec<(String, i16)>) -> CliResult<BTreeMap<String, i16>> {
    let mut levels = BTreeMap::new();
    for (name, level) in pairs {
        if levels.insert(name.clone(), level).is_some() {
            return Err(format!("The feature {name} is named twice.").into());
        }
    }
    Ok(levels)
}

pub(super) fn name_and_level(text: &str) -> Result<(String, i16), &'static str> {
    let pair = text.split_once('=').map(|(name, level)| (name.trim(), level.trim().parse()));
    match pair {
        Some((name, Ok(level @ 0..))) => Ok((name.into(), level)),
        _ => Err("give a name and a level, as in group.version=1"),
    }
}
