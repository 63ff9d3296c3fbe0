//! Entries that an image's rules pass over. One that would have restricted access or kept data
//! longer stops start-up, and any other gets a warning.

use klamm_config::translation::{Entry, would_protect_more};
use klamm_config::{BrokerConfig, ConfigError, Origin};

use super::protocols::{uses_sasl, uses_tls};
use super::settings::{Settings, hidden};
use super::vendor::{self, Vendor};
use super::{data, listeners};

struct IgnoredEntry {
    entry: Entry,
    /// Follows the word "because".
    cause: String,
    /// What to write so that it takes effect.
    remedy: String,
    /// Another vendor's image would take it, and the container may be meant for that one.
    is_another_vendors: bool,
}

pub(super) struct IgnoredEntries {
    entries: Vec<IgnoredEntry>,
    vendor: Vendor,
    /// The operator has named the vendor, so another's variables are known to be leftovers.
    is_vendor_named: bool,
}

impl IgnoredEntries {
    pub(super) fn new(vendor: Vendor, is_vendor_named: bool) -> Self {
        Self { entries: Vec::new(), vendor, is_vendor_named }
    }

    pub(super) fn add(&mut self, entry: Entry, cause: impl Into<String>, remedy: String) {
        self.push(IgnoredEntry { entry, cause: cause.into(), remedy, is_another_vendors: false });
    }

    /// For a variable that only the image of `owner` acts on.
    pub(super) fn add_other_vendors(&mut self, entry: Entry, owner: Vendor) {
        let cause = format!("it is no variable of {}", self.vendor);
        let remedy = format!("set {}={}", vendor::VARIABLE, owner.name());
        self.push(IgnoredEntry { entry, cause, remedy, is_another_vendors: true });
    }

    /// For a variable that this vendor's image takes under another name.
    pub(super) fn add_misnamed(&mut self, entry: Entry, remedy: String) {
        let cause = format!("it is no variable of {}", self.vendor);
        self.push(IgnoredEntry { entry, cause, remedy, is_another_vendors: true });
    }

    fn push(&mut self, ignored: IgnoredEntry) {
        if !ignored.entry.text.trim().is_empty() {
            self.entries.push(ignored);
        }
    }

    /// For a line of a settings file that its image rewrites at every start.
    pub(super) fn add_overwritten(&mut self, line: Entry) {
        let remedy = format!("set KAFKA_{}", line.name.to_uppercase().replace('.', "_"));
        self.add(line, "the image that has this file rewrites the line", remedy);
    }

    /// `settings` are those that count, and `config` is what they resolve to.
    pub(super) fn check(
        &self,
        settings: &Settings,
        config: &BrokerConfig,
    ) -> Result<(), ConfigError> {
        for ignored in self.without_effect(settings) {
            self.refuse_if_protective(ignored, config)?;
            let IgnoredEntry { entry, cause, remedy, .. } = ignored;
            // An image writes such lines itself, so they are nothing for an operator to mend.
            if !matches!(entry.origin, Origin::File { .. }) {
                tracing::warn!("Ignoring {}, because {cause}. To use it, {remedy}", entry.origin);
            }
        }
        Ok(())
    }

    /// For the controller's listener, which a broker's settings leave out.
    pub(super) fn check_protocols(
        &self,
        settings: &Settings,
        listener: &BrokerConfig,
    ) -> Result<(), ConfigError> {
        self.without_effect(settings)
            .filter(|ignored| ignored.entry.name == "listener.security.protocol.map")
            .try_for_each(|ignored| self.refuse_if_protective(ignored, listener))
    }

    /// Leaves out those that would have lost anyway, or that say the same as the winner.
    fn without_effect(&self, settings: &Settings) -> impl Iterator<Item = &IgnoredEntry> {
        self.entries.iter().filter(|IgnoredEntry { entry, .. }| {
            let is_same = settings.text(&entry.name) == Some(entry.text.trim());
            let is_outranked = match settings.get(&entry.name).map(|winner| &winner.origin) {
                Some(Origin::Override) => true,
                Some(Origin::Variable(_)) => matches!(entry.origin, Origin::File { .. }),
                _ => false,
            };
            !is_same && !is_outranked
        })
    }

    fn refuse_if_protective(
        &self,
        ignored: &IgnoredEntry,
        config: &BrokerConfig,
    ) -> Result<(), ConfigError> {
        let IgnoredEntry { entry, cause, remedy, is_another_vendors } = ignored;
        let is_leftover = *is_another_vendors && self.is_vendor_named;
        if is_leftover || !would_protect(entry, config) {
            return Ok(());
        }
        let mut reason = format!(
            "It would restrict access or keep data safer, and is ignored because {cause}: \
             {remedy}, or remove it"
        );
        if *is_another_vendors {
            let (variable, name) = (vendor::VARIABLE, self.vendor.name());
            reason += &format!(". With {variable}={name} it is only a warning");
        }
        Err(hidden(entry).refuse(reason))
    }
}

/// The table of settings decides, but for keys of which it takes any other value to protect more.
fn would_protect(entry: &Entry, config: &BrokerConfig) -> bool {
    let (key, text) = (entry.name.as_str(), entry.text.trim());
    match key {
        "log.dirs" | "log.dir" => data::would_keep_more(text, &config.log_dirs),
        "listeners" => listeners::would_admit_fewer(text, config),
        "listener.security.protocol.map" => listeners::would_secure_more(text, config),
        "authorizer.class.name" => config.authorizer_class_name.is_none(),
        "ssl.client.auth" => {
            !text.eq_ignore_ascii_case("none")
                && config.authentication().ssl_client_auth != "required"
        }
        _ if key.starts_with("ssl.") && !uses_tls(config) => false,
        _ if key.starts_with("sasl.") && !uses_sasl(config) => false,
        _ => would_protect_more(config, key, text),
    }
}
