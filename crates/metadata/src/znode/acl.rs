//! Kafka's znodes for ACLs.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{from_json, to_json};
use crate::acl::{Entry, Operation, Pattern, PatternType, Permission, ResourceType};

/// The znode above those of one kind of pattern.
pub(crate) fn directory(resource_type: ResourceType, pattern_type: PatternType) -> String {
    let root = match pattern_type {
        PatternType::Literal => "/kafka-acl",
        PatternType::Prefixed => "/kafka-acl-extended/prefixed",
    };
    format!("{root}/{}", resource_type.name())
}

pub(crate) fn directories() -> impl Iterator<Item = String> {
    let of_type = |&kind| PatternType::ALL.iter().map(move |&it| directory(kind, it));
    ResourceType::ALL.iter().flat_map(of_type)
}

/// The pattern of the znode that has these segments in its path.
pub(crate) fn pattern_at(segments: &[&str]) -> Option<Pattern> {
    let (pattern_type, kind, name) = match *segments {
        ["kafka-acl", kind, name] => (PatternType::Literal, kind, name),
        ["kafka-acl-extended", "prefixed", kind, name] => (PatternType::Prefixed, kind, name),
        _ => return None,
    };
    let resource_type = *ResourceType::ALL.iter().find(|it| it.name() == kind)?;
    Some(Pattern { resource_type, pattern_type, name: name.into() })
}

/// Where Kafka's authorizer looks for changes. Klamm watches the ACLs themselves.
pub(crate) fn notifications(pattern_type: PatternType) -> &'static str {
    match pattern_type {
        PatternType::Literal => "/kafka-acl-changes",
        PatternType::Prefixed => "/kafka-acl-extended-changes",
    }
}

pub(crate) fn encode_notification(pattern: &Pattern) -> Vec<u8> {
    let kind = match pattern.resource_type {
        ResourceType::TransactionalId => "TRANSACTIONAL_ID".to_owned(),
        ResourceType::DelegationToken => "DELEGATION_TOKEN".to_owned(),
        other => other.name().to_uppercase(),
    };
    let name = &*pattern.name;
    match pattern.pattern_type {
        PatternType::Literal => format!("{kind}:{name}").into_bytes(),
        PatternType::Prefixed => to_json(
            &json!({ "version": 1, "resourceType": kind, "name": name, "patternType": "PREFIXED" }),
        ),
    }
}

/// `/kafka-acl/TYPE/NAME` and `/kafka-acl-extended/prefixed/TYPE/NAME`
pub(crate) struct Acls(pub(crate) Arc<BTreeSet<Entry>>);

#[derive(Serialize, Deserialize)]
struct AclsJson {
    version: i32,
    acls: Vec<EntryJson>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct EntryJson {
    principal: String,
    permission_type: String,
    operation: String,
    host: String,
}

impl Acls {
    pub(crate) fn encode(entries: &BTreeSet<Entry>) -> Vec<u8> {
        let acls = entries.iter().map(|entry| EntryJson {
            principal: entry.principal.clone(),
            permission_type: entry.permission.name().into(),
            operation: entry.operation.name().into(),
            host: entry.host.clone(),
        });
        to_json(&AclsJson { version: 1, acls: acls.collect() })
    }

    pub(crate) fn decode(data: &[u8]) -> Result<Self, String> {
        if data.is_empty() {
            return Ok(Self(Arc::default()));
        }
        let json: AclsJson = from_json(data)?;
        if json.version != 1 {
            return Err(format!("version {} is unknown", json.version));
        }
        let entries: Option<_> = json.acls.into_iter().map(EntryJson::parse).collect();
        entries
            .map(Arc::new)
            .map(Self)
            .ok_or_else(|| "a principal, operation or permission is wrong".into())
    }
}

impl EntryJson {
    fn parse(self) -> Option<Entry> {
        let is = |name: &str, text: &str| name.eq_ignore_ascii_case(text);
        Some(Entry {
            operation: *Operation::ALL.iter().find(|it| is(it.name(), &self.operation))?,
            permission: *Permission::ALL.iter().find(|it| is(it.name(), &self.permission_type))?,
            principal: Some(self.principal).filter(|principal| principal.contains(':'))?,
            host: self.host,
        })
    }
}
