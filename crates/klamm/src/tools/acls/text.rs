//! ACLs, as Kafka's tool writes them.

use std::fmt::{self, Debug, Display};

use heck::ToShoutySnakeCase;
use klamm_metadata::acl::Entry;

use super::args::Resource;

/// A variant's name, as Java has it.
pub(super) fn constant(variant: impl Debug) -> String {
    format!("{variant:?}").to_shouty_snake_case()
}

pub(super) fn entry(entry: &Entry) -> String {
    let Entry { principal, host, operation, permission } = entry;
    let (operation, permission) = (constant(operation), constant(permission));
    format!(
        "(principal={principal}, host={host}, operation={operation}, permissionType={permission})"
    )
}

/// A line for each.
pub(super) fn entries<'a>(all: impl IntoIterator<Item = &'a Entry>) -> String {
    all.into_iter().map(|each| format!("\t{}\n", entry(each))).collect()
}

impl Display for Resource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name, pattern) = (constant(self.kind), &self.name, constant(self.name_match));
        write!(
            formatter,
            "ResourcePattern(resourceType={kind}, name={name}, patternType={pattern})"
        )
    }
}
