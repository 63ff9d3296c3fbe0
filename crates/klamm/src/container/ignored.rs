//! Entries that an image's rules pass over. One that would have restricted access or kept data
//! longer stops start-up, and any other gets a warning.

use klamm_config::translation::{Entry, would_protect_more};
use klamm_config::{BrokerConfig, ConfigError, Origin};

use super::protocols::{uses_sasl, uses_tls};
use super::settings::{Settings, hidden};
use super::{data, listeners};

struct IgnoredEntry {
    entry: Entry,
    /// Follows the word "because".
    cause: String,
    /// What to write so that it takes effect.
    remedy: String,
}

#[derive(Default)]
pub(super) struct IgnoredEntries(Vec<IgnoredEntry>);

impl IgnoredEntries {
    pub(super) fn add(&mut self, entry: Entry, cause: impl Into<String>, remedy: String) {
        if !entry.text.trim().is_empty() {
            self.0.push(IgnoredEntry { entry, cause: cause.into(), remedy });
        }
    }

    /// For a line of a settings file that its image rewrites at every start.
    pub(super) fn add_overwritten(&mut self, line: Entry) {
        let remedy = format!("set KAFKA_{}", line.name.to_uppercase().replace('.', "_"));
        self.add(line, "the image that has this file rewrites the line", remedy);
    }

    /// `settings` are those that count, and `config` is what they resolve to.
    pub(super) fn check(
        self,
        settings: &Settings,
        config: &BrokerConfig,
    ) -> Result<(), ConfigError> {
        for IgnoredEntry { entry, cause, remedy } in self.0 {
            let is_same = settings.text(&entry.name) == Some(entry.text.trim());
            let is_line = matches!(entry.origin, Origin::File { .. });
            let is_outranked = match settings.get(&entry.name).map(|winner| &winner.origin) {
                Some(Origin::Override) => true,
                Some(Origin::Variable(_)) => is_line,
                _ => false,
            };
            if is_same || is_outranked {
                continue;
            }
            if would_protect(&entry, config) {
                return Err(hidden(&entry).refuse(format!(
                    "It would restrict access or keep data safer, and is ignored because {cause}: \
                     {remedy}, or remove it"
                )));
            }
            // An image writes such lines itself, so they are nothing for an operator to mend.
            if !is_line {
                tracing::warn!("Ignoring {}, because {cause}. To use it, {remedy}", entry.origin);
            }
        }
        Ok(())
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
