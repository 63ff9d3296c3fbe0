//! Kafka's releases, and the levels of features that each stands for.

use crate::result::CliResult;

pub(super) const METADATA_VERSION: &str = "metadata.version";
/// The newest release of Kafka 4.4.
pub(super) const LATEST: &str = "4.4-IV2";

/// Each minor release, with its first `metadata.version` and its first and last internal version.
const RELEASES: [(&str, i16, i16, i16); 13] = [
    ("3.3", 7, 3, 3),
    ("3.4", 8, 0, 0),
    ("3.5", 9, 0, 2),
    ("3.6", 12, 0, 2),
    ("3.7", 15, 0, 4),
    ("3.8", 20, 0, 0),
    ("3.9", 21, 0, 0),
    ("4.0", 22, 0, 3),
    ("4.1", 26, 0, 1),
    ("4.2", 28, 0, 1),
    ("4.3", 30, 0, 0),
    ("4.4", 31, 0, 2),
    ("4.5", 34, 0, 0),
];

pub(super) struct Feature {
    pub(super) name: &'static str,
    /// For each level from 1: the release from which it is the default, and any that it needs.
    pub(super) levels: &'static [(&'static str, Option<&'static str>)],
}

pub(super) const FEATURES: [Feature; 6] = [
    Feature { name: "kraft.version", levels: &[("3.9-IV0", None)] },
    Feature { name: "transaction.version", levels: &[("4.0-IV2", None), ("4.0-IV2", None)] },
    Feature { name: "group.version", levels: &[("4.0-IV0", None)] },
    Feature { name: "eligible.leader.replicas.version", levels: &[("4.1-IV0", Some("4.0-IV1"))] },
    Feature { name: "share.version", levels: &[("4.2-IV0", None), ("4.4-IV0", None)] },
    Feature { name: "streams.version", levels: &[("4.2-IV1", None)] },
];

/// Each `metadata.version` in order, with its name.
fn versions() -> impl Iterator<Item = (i16, String)> {
    RELEASES.into_iter().flat_map(|(release, level, first, last)| {
        (level..).zip(first..=last).map(move |(level, step)| (level, format!("{release}-IV{step}")))
    })
}

pub(super) fn name_of(metadata_version: i16) -> Option<String> {
    versions().find(|(level, _)| *level == metadata_version).map(|(_, name)| name)
}

/// Reads `3.7-IV2`, or `3.7` or `3.7.1` for the last internal version of that release.
pub(super) fn metadata_version(release: &str) -> CliResult<i16> {
    let wanted = Vec::from_iter(release.trim().split('.').take(2)).join(".").to_uppercase();
    let matching =
        versions().filter(|(_, name)| *name == wanted || name.split('-').next() == Some(&wanted));
    let (level, _) = matching
        .last()
        .ok_or_else(|| format!("Unknown release {release:?}: give one from 3.3 to {LATEST}."))?;
    Ok(level)
}

/// The default level of each feature, other than `metadata.version` itself.
pub(super) fn levels_at(version: i16) -> impl Iterator<Item = (&'static str, i16)> {
    FEATURES.iter().map(move |feature| {
        let reached = feature
            .levels
            .iter()
            .filter(|(since, _)| metadata_version(since).is_ok_and(|since| since <= version));
        (feature.name, reached.count() as i16)
    })
}
