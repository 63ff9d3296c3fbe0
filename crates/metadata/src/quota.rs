//! The kinds of client quota, whom a quota is for, and the znode that holds it.

use std::sync::Arc;

use klamm_config::Properties;

use crate::znode::Path;
use crate::znode::path::{DEFAULT_ENTITY, desanitize, sanitize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum QuotaKind {
    Produce,
    Fetch,
    Request,
    /// Partitions that are created or deleted (KIP-599).
    ControllerMutation,
    /// The only quota of an address (KIP-612).
    ConnectionCreation,
}

impl QuotaKind {
    pub const ALL: [Self; 5] = [
        Self::Produce,
        Self::Fetch,
        Self::Request,
        Self::ControllerMutation,
        Self::ConnectionCreation,
    ];
    /// The quotas that are looked up for every request.
    pub const PER_REQUEST: [Self; 3] = [Self::Produce, Self::Fetch, Self::Request];

    pub fn key(self) -> &'static str {
        match self {
            Self::Produce => "producer_byte_rate",
            Self::Fetch => "consumer_byte_rate",
            Self::Request => "request_percentage",
            Self::ControllerMutation => "controller_mutation_rate",
            Self::ConnectionCreation => "connection_creation_rate",
        }
    }

    pub fn applies_to(self, entity: &QuotaEntity) -> bool {
        (self == Self::ConnectionCreation) == matches!(entity, QuotaEntity::Ip(_))
    }

    /// Kafka 3.9 stores a quota of 0. That shuts an address out and stops a client's mutations,
    /// but throttles neither bytes nor requests.
    fn is_limited_by(self, value: f64) -> bool {
        let may_be_zero = !Self::PER_REQUEST.contains(&self);
        value.is_finite() && (value > 0.0 || value == 0.0 && may_be_zero)
    }
}

/// A user, a client id or an address.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EntityName {
    /// Every user, client id or address that has no quota of its own.
    Default,
    Given(Arc<str>),
}

/// Whom a quota is for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum QuotaEntity {
    User(EntityName),
    Client(EntityName),
    UserAndClient(EntityName, EntityName),
    /// An address, or a host name that stands for its addresses. These sort last.
    Ip(EntityName),
}

/// The quotas of one entity.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quotas([Option<f64>; QuotaKind::ALL.len()]);

impl Quotas {
    pub fn get(&self, kind: QuotaKind) -> Option<f64> {
        self.0[kind as usize]
    }

    /// Passes over other keys, and values that are no quota.
    pub fn parse(entity: &QuotaEntity, config: &Properties) -> Self {
        Self(QuotaKind::ALL.map(|kind| {
            let value: f64 = config.get(kind.key())?.trim().parse().ok()?;
            (kind.applies_to(entity) && kind.is_limited_by(value)).then_some(value)
        }))
    }

    pub(crate) fn has_per_request_quota(&self) -> bool {
        QuotaKind::PER_REQUEST.into_iter().any(|kind| self.get(kind).is_some())
    }
}

impl EntityName {
    fn znode(&self) -> Arc<str> {
        match self {
            Self::Default => DEFAULT_ENTITY.into(),
            Self::Given(name) => sanitize(name),
        }
    }

    fn of_znode(znode: &str) -> Option<Self> {
        match znode {
            DEFAULT_ENTITY => Some(Self::Default),
            _ => desanitize(znode).map(|name| Self::Given(name.into())),
        }
    }
}

impl QuotaEntity {
    pub(crate) fn path(&self) -> Path {
        match self {
            Self::User(user) => Path::UserConfig(user.znode()),
            Self::Client(client) => Path::ClientConfig(None, client.znode()),
            Self::UserAndClient(user, client) => {
                Path::ClientConfig(Some(user.znode()), client.znode())
            }
            Self::Ip(EntityName::Default) => Path::IpConfig(DEFAULT_ENTITY.into()),
            // Kafka resolves the znode's name as it stands, so it is not percent-encoded.
            Self::Ip(EntityName::Given(host)) => Path::IpConfig(host.clone()),
        }
    }

    pub(crate) fn at(path: &Path) -> Option<Self> {
        let name = EntityName::of_znode;
        Some(match path {
            Path::UserConfig(user) => Self::User(name(user)?),
            Path::ClientConfig(None, client) => Self::Client(name(client)?),
            Path::ClientConfig(Some(user), client) => {
                Self::UserAndClient(name(user)?, name(client)?)
            }
            Path::IpConfig(host) if &**host == DEFAULT_ENTITY => Self::Ip(EntityName::Default),
            Path::IpConfig(host) => Self::Ip(EntityName::Given(host.clone())),
            _ => return None,
        })
    }
}
