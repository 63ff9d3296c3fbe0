//! Which of a container's variables and files count under one vendor's rules, and in what order.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use klamm_config::translation::{Entry, is_default, is_limit, is_security};
use klamm_config::{ConfigError, Sources};

use super::ignored::IgnoredEntries;
use super::inference::{Inference, infer};
use super::settings::{Settings, hidden};
use super::variables::{Variables, variable_of};
use super::vendor::{self, Vendor};
use super::{bitnami, confluent, debezium, init_scripts, wurstmeister};

pub(super) struct Reading {
    pub(super) vendor: Vendor,
    pub(super) variables: Variables,
    /// A settings file in Bitnami's own place, which turns that image's variables off.
    pub(super) has_bitnamis_file: bool,
    pub(super) settings: Settings,
    /// The entries that steer the image's script, and are no settings of Kafka's.
    pub(super) script: Settings,
    pub(super) ignored: IgnoredEntries,
}

impl Reading {
    /// Under the rules of the vendor that the sources show.
    pub(super) fn inferred(sources: &Sources) -> Result<Self, ConfigError> {
        let given = Variables::new(sources.variables.clone(), |_| false)?;
        let Inference { vendor, sign, is_named, rivals } = infer(&given)?;
        let cause = sign.map_or("as nothing shows another".into(), |it| format!("because of {it}"));
        tracing::info!("Following the rules of {vendor}, {cause}");
        let reading = Self::of(vendor, sources, is_named)?;
        // A rival's image would not start with what it cannot read.
        for rival in rivals.into_iter().filter_map(|rival| Self::of(rival, sources, false).ok()) {
            reading.check_agrees_with(&rival)?;
        }
        Ok(reading)
    }

    fn of(vendor: Vendor, sources: &Sources, is_named: bool) -> Result<Self, ConfigError> {
        let has_file_form =
            if vendor == Vendor::Bitnami { bitnami::has_file_form } else { |_: &str| false };
        let variables = Variables::new(sources.variables.clone(), has_file_form)?;
        let file = sources.file.clone().or_else(|| mounted_file(vendor, &variables));
        let bitnamis_file = bitnami::mounted_dir(&variables).join("server.properties");
        let has_bitnamis_file = vendor == Vendor::Bitnami && file == Some(bitnamis_file);

        let mut ignored = IgnoredEntries::new(vendor, is_named);
        let mut entries = variables.entries_between(file, sources.overrides.clone())?;
        if sources.file.is_none() {
            wurstmeister::drop_overwritten_lines(&mut entries, &mut ignored);
            debezium::drop_overwritten_lines(&mut entries, &mut ignored);
        }
        drop_other_vendors(&mut entries, vendor, &variables, &mut ignored);
        match vendor {
            Vendor::Bitnami => entries = bitnami::select(entries, has_bitnamis_file, &mut ignored),
            Vendor::Debezium => debezium::drop_overwritten_keys(&mut entries, &variables),
            Vendor::Confluent => confluent::drop_listeners_secrets(&mut entries),
            Vendor::Wurstmeister => {}
        }
        let is_for_the_script = |entry: &mut Entry| match vendor {
            Vendor::Bitnami => bitnami::is_script_key(&entry.name),
            Vendor::Confluent => confluent::is_script_key(&entry.name),
            Vendor::Debezium | Vendor::Wurstmeister => false,
        };
        let script = Settings::of(entries.extract_if(.., is_for_the_script).collect())?;
        let mut settings = Settings::of(entries)?;
        if vendor == Vendor::Debezium {
            debezium::fill_in(&variables, &mut settings);
        }
        Ok(Self { vendor, variables, has_bitnamis_file, settings, script, ignored })
    }

    /// Refuses a setting of access or retention that the rival's image would not have taken. What
    /// only the rival's would have taken is among the ignored entries.
    fn check_agrees_with(&self, rival: &Self) -> Result<(), ConfigError> {
        let differs = |entry: &&Entry| match rival.settings.text(&entry.name) {
            Some(theirs) => theirs != entry.text.trim(),
            None => !entry.text.trim().is_empty() && !is_default(&entry.name, &entry.text),
        };
        let protects = |entry: &&Entry| is_security(&entry.name) || is_limit(&entry.name);
        let Some(entry) = self.settings.iter().filter(protects).find(differs) else {
            return Ok(());
        };
        let (own, rival) = (self.vendor, rival.vendor);
        Err(hidden(entry).refuse(format!(
            "It counts in {own} and not in {rival}, and this container may be meant for either: \
             set {} to {} or {}",
            vendor::VARIABLE,
            own.name(),
            rival.name()
        )))
    }
}

/// A file in another vendor's place counts too, since nothing else would have put it there.
fn mounted_file(vendor: Vendor, variables: &Variables) -> Option<PathBuf> {
    let bitnamis = bitnami::mounted_dir(variables);
    let mut dirs = [
        (Vendor::Confluent, Path::new(confluent::CONFIG_DIR)),
        (Vendor::Bitnami, &bitnamis),
        (Vendor::Bitnami, Path::new(bitnami::CONFIG_DIR)),
        (Vendor::Wurstmeister, Path::new(wurstmeister::CONFIG_DIR)),
        (Vendor::Debezium, Path::new(debezium::CONFIG_DIR)),
    ];
    dirs.sort_by_key(|(owner, _)| *owner != vendor);
    let mut paths = dirs.iter().map(|(_, dir)| dir.join("server.properties"));
    paths.find(|path| path.is_file() && !init_scripts::is_left_over(path))
}

/// Passes over the variables that only other vendors' images act on.
fn drop_other_vendors(
    entries: &mut Vec<Entry>,
    vendor: Vendor,
    variables: &Variables,
    ignored: &mut IgnoredEntries,
) {
    // Kubernetes sets KAFKA_PORT to the URL of a service named kafka.
    entries.retain(|entry| !(entry.name == "port" && entry.text.contains("://")));
    let other_owner = |entry: &Entry| {
        let owners = variable_of(entry).map_or(&[][..], |_| owners_of_key(&entry.name));
        owners.first().copied().filter(|_| !owners.contains(&vendor))
    };
    for entry in entries.extract_if(.., |entry| other_owner(entry).is_some()) {
        match other_owner(&entry).expect("it was chosen for that") {
            Vendor::Bitnami => {
                if let Some(setting) = bitnami::as_setting(entry) {
                    ignored.add_other_vendors(setting, Vendor::Bitnami);
                }
            }
            owner => ignored.add_other_vendors(entry, owner),
        }
    }
    let unprefixed = [
        (Vendor::Debezium, &debezium::VARIABLES[..]),
        (Vendor::Wurstmeister, &wurstmeister::VARIABLES[..]),
    ];
    let own: BTreeSet<_> = super::commands::variables_of(vendor).collect();
    for (owner, names) in unprefixed.into_iter().filter(|(owner, _)| *owner != vendor) {
        let names = names.iter().filter(|name| !own.contains(*name));
        for variable in names.filter_map(|name| variables.get(name)) {
            ignored.add_other_vendors(variable, owner);
        }
    }
}

/// The vendors whose scripts give a meaning to the `KAFKA_` variable for this key. Empty for a key
/// of Kafka's own.
fn owners_of_key(key: &str) -> &'static [Vendor] {
    match key {
        "create.topics" | "create.topics.separator" => &[Vendor::Wurstmeister],
        "host.name" | "port" | "advertised.host.name" | "advertised.port" => {
            &[Vendor::Wurstmeister, Vendor::Debezium]
        }
        _ if bitnami::is_own_key(key) => &[Vendor::Bitnami],
        _ if confluent::is_script_key(key) => &[Vendor::Confluent],
        _ => &[],
    }
}
