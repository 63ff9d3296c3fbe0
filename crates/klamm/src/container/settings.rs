//! The entry that counts for each key, with the variable or file that an error should name.

use std::collections::BTreeMap;
use std::io::{self, Write};

use java_properties::PropertiesWriter;
use klamm_config::translation::{
    Entry, can_be_empty, check_not_emptied, check_spellings_agree, identity, is_limit,
};
use klamm_config::{ConfigError, Origin};

use super::variables::variable_of;

/// Every spelling of a key finds the same entry.
#[derive(Clone)]
pub(super) struct Settings(BTreeMap<String, Entry>);

impl Settings {
    /// A later entry wins over an earlier one.
    pub(super) fn of(entries: Vec<Entry>) -> Result<Self, ConfigError> {
        let mut settings = Self(BTreeMap::new());
        for entry in entries {
            if !entry.text.trim().is_empty() || settings.takes_blank(&entry)? {
                let key = identity(&entry.name);
                if let Some(earlier) = settings.0.get(&key) {
                    check_spellings_agree(earlier, &entry)?;
                }
                settings.0.insert(key, entry);
            }
        }
        Ok(settings)
    }

    /// Compose turns an unset `${NAME}` into an empty value. Only some settings can mean that, and
    /// for the rest it counts as unset, unless access or data would then be less protected.
    fn takes_blank(&self, blank: &Entry) -> Result<bool, ConfigError> {
        const PLACES: [&str; 4] = ["log.dir", "log.dirs", "listeners", "advertised.listeners"];
        let key = blank.name.as_str();
        let is_value = can_be_empty(key) && !PLACES.contains(&key);
        if variable_of(blank).is_none() {
            return Ok(is_value);
        }
        match self.get(key) {
            Some(earlier) if is_value => check_not_emptied(earlier, blank).map(|()| true),
            None if !is_value && (is_limit(key) || key == "ssl.client.auth") => {
                Err(blank.refuse("It is empty: give it a value, or remove it for the default"))
            }
            _ => Ok(is_value),
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.0.values()
    }

    pub(super) fn retain(&mut self, is_kept: impl Fn(&Entry) -> bool) {
        self.0.retain(|_, entry| is_kept(entry));
    }

    /// `None` if it is left to the data or the cluster.
    pub(super) fn node_id(&self) -> Option<u32> {
        ["node.id", "broker.id"].into_iter().find_map(|key| self.text(key)?.parse().ok())
    }

    pub(super) fn edit_texts(&mut self, edit: impl Fn(&Entry) -> Option<String>) {
        for entry in self.0.values_mut() {
            if let Some(text) = edit(entry) {
                entry.text = text;
            }
        }
    }

    /// `None` if the key is unset or blank.
    pub(super) fn get(&self, key: &str) -> Option<&Entry> {
        self.0.get(&identity(key)).filter(|entry| !entry.text.trim().is_empty())
    }

    pub(super) fn text(&self, key: &str) -> Option<&str> {
        self.get(key).map(|entry| entry.text.trim())
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub(super) fn is_overridden(&self, key: &str) -> bool {
        self.0.get(&identity(key)).is_some_and(|entry| entry.origin == Origin::Override)
    }

    /// The entry as it was given, even if it is blank.
    pub(super) fn remove(&mut self, key: &str) -> Option<Entry> {
        self.0.remove(&identity(key))
    }

    /// The entry without the spaces around its text. `None` if the key is unset or blank.
    pub(super) fn take(&mut self, key: &str) -> Option<Entry> {
        let entry = self.remove(key)?;
        Some(Entry { text: entry.text.trim().into(), ..entry }).filter(|it| !it.text.is_empty())
    }

    pub(super) fn set(&mut self, key: &str, text: impl Into<String>, origin: Origin) {
        self.0.insert(identity(key), Entry { name: key.into(), text: text.into(), origin });
    }

    pub(super) fn fill_in(&mut self, key: &str, text: impl Into<String>, origin: Origin) {
        if !self.has(key) {
            self.set(key, text, origin);
        }
    }

    pub(super) fn fill_in_from(&mut self, key: &str, given: Option<Entry>) {
        if let Some(given) = given {
            self.fill_in(key, given.text, given.origin);
        }
    }

    /// As a `server.properties`, with any secrets.
    pub(super) fn write_properties(&self, file: &mut impl Write) -> io::Result<()> {
        for Entry { name, text, .. } in self.iter() {
            let is_plain = !text.contains(|c: char| c == '\\' || c.is_control());
            // Scripts match lines such as `listeners=A://:1`, whose colons the library would escape.
            if is_plain && !name.contains([' ', ':', '=', '\\']) {
                writeln!(file, "{name}={text}")?;
            } else {
                let mut writer = PropertiesWriter::new(&mut *file);
                writer
                    .write(name, text)
                    .and_then(|()| writer.finish())
                    .map_err(io::Error::other)?;
            }
        }
        Ok(())
    }
}

/// For refusing an entry that may hold a secret.
pub(super) fn hidden(entry: &Entry) -> Entry {
    Entry { text: "[hidden]".into(), ..entry.clone() }
}
