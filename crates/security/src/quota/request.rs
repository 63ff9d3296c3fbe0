//! Quotas as requests name, change and select them.

use std::collections::BTreeMap;

use klamm_config::Properties;
use klamm_metadata::{EntityName, QuotaEntity, QuotaKind};
use klamm_protocol::{ApiError, ErrorCode};

const USER: &str = "user";
const CLIENT_ID: &str = "client-id";
const IP: &str = "ip";
/// A longer name could not be described in version 0.
const MAX_NAME: usize = i16::MAX as usize;

/// Reads an entity from the type and name of each of its parts. A null name is the default.
pub fn entity_from_wire<'a>(
    parts: impl Iterator<Item = (&'a str, Option<&'a str>)>,
) -> Result<QuotaEntity, ApiError> {
    let (mut user, mut client) = (None, None);
    for (kind, name) in parts {
        let part = match kind {
            USER => &mut user,
            CLIENT_ID => &mut client,
            IP => return Err(ApiError::invalid_request("Klamm has no quotas for addresses")),
            _ => {
                return Err(ApiError::invalid_request(format!(
                    "Unhandled client quota entity type: {kind:.100}"
                )));
            }
        };
        if name.is_some_and(|name| name.is_empty() || name.len() > MAX_NAME) {
            return Err(ApiError::invalid_request(format!(
                "A {kind} must have from 1 to {MAX_NAME} bytes"
            )));
        }
        *part = Some(name.map_or(EntityName::Default, |name| EntityName::Given(name.into())));
    }
    match (user, client) {
        (Some(user), Some(client)) => Ok(QuotaEntity::UserAndClient(user, client)),
        (Some(user), None) => Ok(QuotaEntity::User(user)),
        (None, Some(client)) => Ok(QuotaEntity::Client(client)),
        (None, None) => Err(ApiError::invalid_request("Invalid empty client quota entity")),
    }
}

/// The reverse of [`entity_from_wire`].
pub fn entity_to_wire(entity: &QuotaEntity) -> Vec<(&'static str, Option<&str>)> {
    fn text(name: &EntityName) -> Option<&str> {
        if let EntityName::Given(name) = name { Some(name) } else { None }
    }
    match entity {
        QuotaEntity::User(user) => vec![(USER, text(user))],
        QuotaEntity::Client(client) => vec![(CLIENT_ID, text(client))],
        QuotaEntity::UserAndClient(user, client) => {
            vec![(USER, text(user)), (CLIENT_ID, text(client))]
        }
    }
}

/// Quotas to set, or with `None` to remove.
pub struct QuotaEdit(BTreeMap<&'static str, Option<f64>>);

impl QuotaEdit {
    pub fn new<'a>(
        changes: impl Iterator<Item = (&'a str, Option<f64>)>,
    ) -> Result<Self, ApiError> {
        let mut edit = BTreeMap::new();
        for (key, value) in changes {
            let Some(kind) = QuotaKind::ALL.into_iter().find(|kind| kind.key() == key) else {
                if value.is_none() {
                    continue;
                }
                return Err(ApiError::invalid_request(format!(
                    "Invalid configuration key {key:.100}"
                )));
            };
            value.map_or(Ok(()), |value| check_value(kind, value))?;
            if edit.insert(kind.key(), value).is_some() {
                return Err(ApiError::invalid_request(format!("Duplicate quota key {key}")));
            }
        }
        Ok(Self(edit))
    }

    /// Other keys stay, such as a user's credentials.
    pub fn apply(&self, stored: &Properties) -> Properties {
        let mut edited = stored.clone();
        for (&key, value) in &self.0 {
            match value {
                Some(value) => edited.insert(key.into(), value.to_string()),
                None => edited.remove(key),
            };
        }
        edited
    }
}

fn check_value(kind: QuotaKind, value: f64) -> Result<(), ApiError> {
    let key = kind.key();
    if value.is_nan() || value <= 0.0 {
        Err(ApiError::invalid_request(format!("Quota {key} must be greater than 0")))
    } else if value > i64::MAX as f64 {
        Err(ApiError::invalid_request(format!("Proposed value for {key} is too large for a LONG.")))
    } else if kind != QuotaKind::Request && value.fract() != 0.0 {
        Err(ApiError::invalid_request(format!("{key} cannot be a fractional value.")))
    } else {
        Ok(())
    }
}

/// Selects entities by their parts.
pub struct QuotaFilter<'a> {
    parts: BTreeMap<&'a str, Wanted<'a>>,
    /// Whether an entity with further parts is left out.
    strict: bool,
}

enum Wanted<'a> {
    Name(Option<&'a str>),
    Any,
}

impl<'a> QuotaFilter<'a> {
    /// Each component has a type of entity, a type of match, and a name.
    pub fn new(
        components: impl Iterator<Item = (&'a str, i8, Option<&'a str>)>,
        strict: bool,
    ) -> Result<Self, ApiError> {
        let mut parts = BTreeMap::new();
        for (kind, match_type, name) in components {
            if kind.is_empty() {
                return Err(ApiError::invalid_request("Invalid empty entity type."));
            } else if ![USER, CLIENT_ID, IP].contains(&kind) {
                let message = format!("Unsupported entity type {kind:.100}");
                return Err(ApiError::new(ErrorCode::UnsupportedVersion, message));
            }
            let wanted = match (match_type, name) {
                (0, Some(_)) | (1, None) => Wanted::Name(name),
                (2, None) => Wanted::Any,
                _ => {
                    return Err(ApiError::invalid_request(format!(
                        "Match type {match_type} does not fit its name."
                    )));
                }
            };
            if parts.insert(kind, wanted).is_some() {
                return Err(ApiError::invalid_request(format!(
                    "Entity type {kind} cannot appear more than once."
                )));
            }
        }
        if parts.contains_key(IP) && parts.len() > 1 {
            return Err(ApiError::invalid_request(
                "An IP filter cannot be combined with a user or client id.",
            ));
        }
        Ok(Self { parts, strict })
    }

    pub fn matches(&self, entity: &QuotaEntity) -> bool {
        let parts = entity_to_wire(entity);
        let matching = parts.iter().filter(|(kind, name)| match self.parts.get(kind) {
            Some(Wanted::Name(wanted)) => wanted == name,
            Some(Wanted::Any) => true,
            None => false,
        });
        matching.count() == self.parts.len() && (!self.strict || parts.len() == self.parts.len())
    }
}
