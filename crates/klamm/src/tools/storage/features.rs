//! The levels of the features that a new cluster begins with.

use std::collections::BTreeMap;

use klamm_kraft::MetadataVersion;
use klamm_protocol::messages::kraft::{FeatureLevelRecord, MetadataRecord};
use klamm_protocol::messages::text;

use crate::result::CliResult;
use crate::tools::java::joined;

/// Kafka 4.4's features. Each default level comes after the `metadata.version` from which it is one.
const FEATURES: [(&str, &[(i16, i16)]); 6] = [
    ("eligible.leader.replicas.version", &[(26, 1)]),
    ("group.version", &[(22, 1)]),
    (KRAFT_VERSION, &[(21, 1)]),
    ("share.version", &[(28, 1), (31, 2)]),
    ("streams.version", &[(29, 1)]),
    ("transaction.version", &[(24, 2)]),
];
/// It says how the quorum is configured, and has no record of its own.
const KRAFT_VERSION: &str = "kraft.version";

/// `given` are the values of `--feature`.
pub(super) fn resolve(
    release: Option<&str>,
    given: &[String],
) -> CliResult<(MetadataVersion, Vec<MetadataRecord>)> {
    let mut given = given.iter().map(|it| split(it)).collect::<CliResult<BTreeMap<_, _>>>()?;
    let version = version(release, given.remove(MetadataVersion::FEATURE))?;
    let mut levels = vec![(MetadataVersion::FEATURE, version.level())];
    for (name, defaults) in FEATURES {
        let default = defaults.iter().rfind(|(from, _)| *from <= version.level());
        let level = given.remove(name).unwrap_or(default.map_or(0, |&(_, level)| level));
        if level < 0 || defaults.iter().all(|&(_, known)| known < level) {
            return Err(format!("No feature:{name} with feature level {level}").into());
        }
        if level > 0 && name != KRAFT_VERSION {
            levels.push((name, level));
        }
    }
    if let Some(name) = given.keys().next() {
        let known = joined(FEATURES.map(|(name, _)| name), ", ");
        return Err(format!("Unsupported feature: {name}. Supported features are: {known}").into());
    }
    let records = levels.into_iter().map(|(name, feature_level)| {
        MetadataRecord::FeatureLevel(FeatureLevelRecord { name: text(name), feature_level })
    });
    Ok((version, records.collect()))
}

fn split(argument: &str) -> CliResult<(&str, i16)> {
    let fault = |what: String| format!("Can't parse feature=level string {argument}: {what}.");
    let (name, level) =
        argument.split_once('=').ok_or_else(|| fault("equals sign not found".into()))?;
    let number = level.trim().parse();
    Ok((name.trim(), number.map_err(|_| fault(format!("unable to parse {level} as a short")))?))
}

fn version(release: Option<&str>, level: Option<i16>) -> CliResult<MetadataVersion> {
    let (found, asked) = match (release, level) {
        (None, None) => return Ok(MetadataVersion::LATEST),
        (Some(release), None) => (MetadataVersion::parse(release), release.to_owned()),
        (None, Some(level)) => {
            (MetadataVersion::all().find(|it| it.level() == level), level.to_string())
        }
        (Some(_), Some(_)) => {
            return Err("Use --release-version instead of --feature metadata.version=X to avoid \
                        ambiguity."
                .into());
        }
    };
    found.ok_or_else(|| {
        let known = joined(MetadataVersion::all(), ", ");
        format!("Unknown metadata.version '{asked}'. Supported metadata.version are: {known}")
            .into()
    })
}
