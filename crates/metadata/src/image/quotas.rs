//! The client quotas of an image, which Kafka keeps among the settings of users and client ids.

use std::sync::Arc;

use imbl::OrdMap;
use klamm_config::Properties;

use super::ClusterImage;
use crate::znode::Path;
use crate::znode::path::{DEFAULT_ENTITY, desanitize, sanitize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum QuotaKind {
    Produce,
    Fetch,
    Request,
}

impl QuotaKind {
    pub const ALL: [Self; 3] = [Self::Produce, Self::Fetch, Self::Request];

    pub fn key(self) -> &'static str {
        match self {
            Self::Produce => "producer_byte_rate",
            Self::Fetch => "consumer_byte_rate",
            Self::Request => "request_percentage",
        }
    }
}

/// A user or a client id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EntityName {
    /// Each that has no quota of its own.
    Default,
    Given(Arc<str>),
}

/// Whom a quota is for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum QuotaEntity {
    User(EntityName),
    Client(EntityName),
    UserAndClient(EntityName, EntityName),
}

/// The quotas of one entity, each above zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quotas([Option<f64>; 3]);

impl Quotas {
    pub fn get(&self, kind: QuotaKind) -> Option<f64> {
        self.0[kind as usize]
    }

    /// Passes over other keys, and values that are no quota.
    pub fn parse(config: &Properties) -> Self {
        Self(QuotaKind::ALL.map(|kind| {
            let value: f64 = config.get(kind.key())?.trim().parse().ok()?;
            (value > 0.0 && value.is_finite()).then_some(value)
        }))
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
        }
    }

    fn at(path: &Path) -> Option<Self> {
        let name = EntityName::of_znode;
        Some(match path {
            Path::UserConfig(user) => Self::User(name(user)?),
            Path::ClientConfig(None, client) => Self::Client(name(client)?),
            Path::ClientConfig(Some(user), client) => {
                Self::UserAndClient(name(user)?, name(client)?)
            }
            _ => return None,
        })
    }
}

impl ClusterImage {
    /// The entities that have a quota.
    pub fn quotas(&self) -> &OrdMap<QuotaEntity, Quotas> {
        &self.quotas
    }

    /// All that is stored for an entity, which for a user includes credentials.
    pub fn entity_config(&self, entity: &QuotaEntity) -> &Properties {
        self.config_at(&entity.path())
    }

    pub(super) fn derive_quotas(&mut self, path: &Path) {
        let Some(entity) = QuotaEntity::at(path) else { return };
        match Quotas::parse(self.entity_config(&entity)) {
            none if none == Quotas::default() => self.quotas.remove(&entity),
            quotas => self.quotas.insert(entity, quotas),
        };
    }
}
