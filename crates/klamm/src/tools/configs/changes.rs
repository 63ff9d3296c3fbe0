//! What `--alter` is to change. A value may be a password, so no error shows one.

use std::path::PathBuf;

use klamm_client::ConfigChange;
use klamm_config::read_properties;
use klamm_security::sasl::scram::{Hash, ITERATIONS, NewCredential};

use crate::result::CliResult;

const FORMAT: &str = "Invalid entity config: all configs to be added must be in the format \
    \"key=val\" or \"key=[val1,val2]\" to group values which contain commas.";

#[derive(clap::Args)]
#[group(multiple = true, conflicts_with = "describe")]
pub(super) struct Changes {
    /// Settings to set, as in k1=v1,k2=[v2,v3] or SCRAM-SHA-256=[iterations=8192,password=secret]
    #[arg(long, value_name = "SETTINGS")]
    add_config: Option<String>,
    /// A file of settings to set
    #[arg(long, value_name = "FILE", conflicts_with = "add_config")]
    add_config_file: Option<PathBuf>,
    /// Settings to take back to their defaults
    #[arg(long, value_name = "KEYS", value_delimiter = ',')]
    delete_config: Vec<String>,
}

impl Changes {
    pub(super) fn read(&self) -> CliResult<Vec<ConfigChange>> {
        let mut added =
            self.add_config_file.as_deref().map(read_properties).transpose()?.unwrap_or_default();
        for pair in self.add_config.iter().flat_map(|text| split_outside_brackets(text)) {
            let (key, text) =
                pair.split_once('=').filter(|(key, _)| is_a_key(key.trim())).ok_or(FORMAT)?;
            let bare =
                text.trim().strip_prefix('[').map_or(Some(text), |rest| rest.strip_suffix(']'));
            added.insert(key.trim().into(), bare.ok_or(FORMAT)?.trim().into());
        }
        let deleted = self.delete_config.iter().map(|key| (key.trim().into(), None));
        let changes = added.into_iter().map(|(key, text)| (key, Some(text))).chain(deleted);
        let changes: Vec<_> = changes.map(|(name, value)| ConfigChange { name, value }).collect();
        if changes.is_empty() {
            return Err("--alter needs --add-config, --add-config-file or --delete-config.".into());
        }
        Ok(changes)
    }
}

fn is_a_key(text: &str) -> bool {
    text.chars().all(|it| it.is_ascii_alphanumeric() || "$._-".contains(it))
}

fn split_outside_brackets(text: &str) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    let parts = text.split(move |character| {
        is_inside = character == '[' || (is_inside && character != ']');
        character == ',' && !is_inside
    });
    parts.filter(|part| !part.trim().is_empty())
}

pub(super) type Credentials = Vec<(Hash, Option<NewCredential>)>;

/// `None` unless the changes are to SCRAM credentials.
pub(super) fn credentials(changes: &[ConfigChange]) -> CliResult<Option<Credentials>> {
    let hash =
        |change: &ConfigChange| Hash::ALL.into_iter().find(|it| it.mechanism() == change.name);
    if changes.iter().all(|change| hash(change).is_none()) {
        return Ok(None);
    }
    let credentials = changes.iter().map(|change| {
        let hash = hash(change).ok_or(
            "SCRAM credentials cannot be altered together with other keys. \
             Write one as SCRAM-SHA-256=[iterations=8192,password=secret].",
        )?;
        Ok((hash, change.value.as_deref().map(|text| credential(hash, text)).transpose()?))
    });
    credentials.collect::<CliResult<_>>().map(Some)
}

fn credential(hash: Hash, text: &str) -> CliResult<NewCredential> {
    let invalid = || {
        format!(
            "Invalid credential for {}: write [iterations=8192,password=secret]",
            hash.mechanism()
        )
    };
    let (count, rest) =
        text.strip_prefix("iterations=").and_then(|it| it.split_once(',')).unwrap_or(("-1", text));
    let password = rest
        .trim_start()
        .strip_prefix("password=")
        .filter(|it| !it.is_empty())
        .ok_or_else(invalid)?;
    let iterations =
        if count == "-1" { *ITERATIONS.start() } else { count.parse().map_err(|_| invalid())? };
    if !ITERATIONS.contains(&iterations) {
        return Err(format!("Iterations {iterations} is not within {ITERATIONS:?}").into());
    }
    Ok(NewCredential::from_password(hash, password, iterations))
}
