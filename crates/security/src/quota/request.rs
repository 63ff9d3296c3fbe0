//! Quotas as requests name, change and select them.

use std::collections::BTreeMap;

use klamm_config::{Host, Properties};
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
    let (mut user, mut client, mut ip) = (None, None, None);
    for (kind, name) in parts {
        let part = match kind {
            USER => &mut user,
            CLIENT_ID => &mut client,
            IP => &mut ip,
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
    match (user, client, ip) {
        (Some(user), Some(client), None) => Ok(QuotaEntity::UserAndClient(user, client)),
        (Some(user), None, None) => Ok(QuotaEntity::User(user)),
        (None, Some(client), None) => Ok(QuotaEntity::Client(client)),
        (None, None, Some(EntityName::Given(host))) if Host::parse(&host).is_none() => {
            Err(unknown_host(&host))
        }
        (None, None, Some(host)) => Ok(QuotaEntity::Ip(host)),
        (None, None, None) => Err(ApiError::invalid_request("Invalid empty client quota entity")),
        (_, _, Some(_)) => Err(ApiError::invalid_request(
            "Invalid quota entity combination, IP entity should not be combined with User or ClientId",
        )),
    }
}

/// The refusal of a quota for something that is not an address and does not resolve to one.
pub fn unknown_host(name: &str) -> ApiError {
    ApiError::invalid_request(format!("{name:.300} is not a valid IP or resolvable host."))
}

/// The reverse of [`entity_from_wire`].
pub fn entity_to_wire(entity: &QuotaEntity) -> Vec<(&'static str, Option<&str>)> {
    fn text(name: &EntityName) -> Option<&str> {
        if let EntityName::Given(name) = name { Some(name) } else { None }
    }
    match entity {
        QuotaEntity::User(user) => vec![(USER, text(user))],
        QuotaEntity::Client(client) => vec![(CLIENT_ID, text(client))],
        QuotaEntity::Ip(host) => vec![(IP, text(host))],
        QuotaEntity::UserAndClient(user, client) => {
            vec![(USER, text(user)), (CLIENT_ID, text(client))]
        }
    }
}

/// Quotas to set, or with `None` to remove.
pub struct QuotaEdit(BTreeMap<&'static str, Option<f64>>);

impl QuotaEdit {
    pub fn new<'a>(
        entity: &QuotaEntity,
        changes: impl Iterator<Item = (&'a str, Option<f64>)>,
    ) -> Result<Self, ApiError> {
        let mut edit = BTreeMap::new();
        for (key, value) in changes {
            let mut kinds = QuotaKind::ALL.into_iter().filter(|kind| kind.applies_to(entity));
            let Some(kind) = kinds.find(|kind| kind.key() == key) else {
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

    pub fn only_removes(&self) -> bool {
        self.0.values().all(Option::is_none)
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
    let (largest, type_name, is_whole) = match kind {
        QuotaKind::Produce | QuotaKind::Fetch => (i64::MAX as f64, "a LONG", true),
        QuotaKind::ConnectionCreation => (i32::MAX.into(), "an INT", true),
        QuotaKind::Request | QuotaKind::ControllerMutation => (f64::MAX, "a DOUBLE", false),
    };
    let fault = if value.is_nan() || value <= 0.0 {
        format!("Quota {key} must be greater than 0")
    } else if value > largest {
        format!("Proposed value for {key} is too large for {type_name}.")
    } else if is_whole && value.fract() != 0.0 {
        format!("{key} cannot be a fractional value.")
    } else {
        return Ok(());
    };
    Err(ApiError::invalid_request(fault))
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
