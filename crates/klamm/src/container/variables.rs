//! The container's environment.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use klamm_config::translation::Entry;
use klamm_config::{ConfigError, Origin, Sources};

pub(super) struct Variables {
    texts: BTreeMap<String, String>,
    /// The variables whose text is the content of the file that `NAME_FILE` names.
    from_files: BTreeSet<String>,
}

impl Variables {
    /// `NAME_FILE` replaces `NAME`, for the names that `has_file_form` accepts.
    pub(super) fn new(
        given: BTreeMap<String, String>,
        has_file_form: fn(&str) -> bool,
    ) -> Result<Self, ConfigError> {
        let texts = given.into_iter().map(|(name, text)| (name.trim().into(), text)).collect();
        let mut variables = Self { texts, from_files: BTreeSet::new() };
        let names = variables.texts.keys().filter_map(|name| name.strip_suffix("_FILE"));
        let names: Vec<_> = names.filter(|name| has_file_form(name)).map(String::from).collect();
        for name in names {
            let file_form = format!("{name}_FILE");
            if let Some(file) = variables.get(&file_form) {
                let text = read(&file, &file.text)?;
                if text.is_empty() {
                    return Err(
                        file.refuse(format!("It is empty: write the value of {name} in it"))
                    );
                }
                variables.texts.insert(name.clone(), text);
                variables.from_files.insert(name);
            }
            variables.texts.remove(&file_form);
        }
        Ok(variables)
    }

    pub(super) fn all(&self) -> &BTreeMap<String, String> {
        &self.texts
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.texts.keys().map(String::as_str)
    }

    /// `None` if the variable is unset or blank.
    pub(super) fn get(&self, name: &str) -> Option<Entry> {
        let text = self.texts.get(name).map(|text| text.trim()).filter(|text| !text.is_empty())?;
        Some(Entry { name: name.into(), text: text.into(), origin: self.origin(name) })
    }

    /// The entries of a file, of the `KAFKA_*` variables and of the overrides, in that order.
    pub(super) fn entries_between(
        &self,
        file: Option<PathBuf>,
        overrides: Vec<(String, String)>,
    ) -> Result<Vec<Entry>, ConfigError> {
        let mut entries = Sources { file, variables: self.texts.clone(), overrides }.entries(&[])?;
        for entry in &mut entries {
            if let Origin::Variable(name) = &entry.origin {
                entry.origin = self.origin(name);
            }
        }
        Ok(entries)
    }

    /// The variable as the operator wrote it.
    fn origin(&self, name: &str) -> Origin {
        let ending = if self.from_files.contains(name) { "_FILE" } else { "" };
        Origin::Variable(format!("{name}{ending}"))
    }
}

/// The name of the variable that sets an entry. `None` for the JVM's options, which rank below a
/// settings file.
pub(super) fn variable_of(entry: &Entry) -> Option<&str> {
    let Origin::Variable(name) = &entry.origin else { return None };
    let is_for_the_jvm = !name.starts_with("KAFKA_") || name.contains("_OPTS");
    (!is_for_the_jvm).then_some(name)
}

/// Whether an entry is a line of a settings file in `dir`.
pub(super) fn is_line_in(entry: &Entry, dir: &str) -> bool {
    matches!(&entry.origin, Origin::File { path, .. } if path.starts_with(dir))
}

/// The text of a file that `blamed` leads to, without the spaces around it.
pub(super) fn read(blamed: &Entry, path: impl AsRef<Path>) -> Result<String, ConfigError> {
    let path = path.as_ref();
    let text = fs::read_to_string(path);
    let text = text.map_err(|error| blamed.refuse(format!("Cannot read {path:?}: {error}")))?;
    Ok(text.trim().into())
}
