//! Writes to the tree, each conditional on the image it was decided from.

mod acl;
mod balance;
mod batch;
mod broker;
mod controller;
mod empty_configs;
mod internal;
mod kafka_brokers;
mod listing;
mod lock_out;
mod state;
mod token;
mod topic;

use std::collections::BTreeMap;

use klamm_config::Properties;
use klamm_protocol::{BrokerId, TopicName};
use klamm_store::{Op, Refusal, StoreError};

pub(crate) use self::batch::{commit, commit_copy};
pub use self::controller::Term;
pub(crate) use self::lock_out::check_absent;
use crate::znode::path::{ancestors, sanitize};
use crate::znode::{Path, kafka, klamm};
use crate::{ClusterImage, Feature, QuotaEntity};

/// The largest znode that Klamm writes. The rest of a multi is left for what must go with it.
pub(crate) const MAX_ZNODE_BYTES: usize = 768 * 1024;

/// Operations that apply together or not at all.
#[derive(Clone, Debug, Default)]
pub struct Change {
    pub(crate) ops: Vec<Op>,
    /// Empty znodes to create beforehand where they are missing, each after its parent.
    parents: Vec<String>,
    /// Znodes whose descendants are deleted beforehand.
    emptied: Vec<String>,
    /// Config znodes to delete afterwards, if they then have neither settings nor children.
    deleted_if_empty: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WriteOutcome {
    Applied,
    /// The tree is no longer as the image showed it. An earlier try of this same change, whose
    /// reply was lost, may be the reason.
    Refused {
        path: String,
        reason: Refusal,
    },
    TooLarge,
    /// One more child would make the listing of `parent` longer than Kafka can read.
    ListingFull {
        parent: String,
    },
}

impl WriteOutcome {
    /// Whether the change applied. It is an error if no newer image would make it apply.
    pub(crate) fn has_applied(&self) -> Result<bool, StoreError> {
        match self {
            Self::Applied => Ok(true),
            Self::TooLarge | Self::ListingFull { .. } => Err(StoreError::TooLarge),
            Self::Refused { path, reason: reason @ (Refusal::Forbidden | Refusal::NotEmpty) } => {
                Err(StoreError::Unusable(format!("cannot write {path}: {reason}")))
            }
            Self::Refused { .. } => Ok(false),
        }
    }
}

/// Something that has dynamic settings.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ConfigResource {
    Topic(TopicName),
    /// One broker, or with `None` the defaults for all.
    Broker(Option<BrokerId>),
    Group(String),
    /// A subscription, by its name.
    ClientMetrics(String),
}

impl From<Vec<Op>> for Change {
    fn from(ops: Vec<Op>) -> Self {
        Self { ops, ..Self::default() }
    }
}

impl Change {
    /// Replaces the dynamic settings of a resource.
    pub fn set_config(
        image: &ClusterImage,
        resource: &ConfigResource,
        config: &Properties,
    ) -> Self {
        match resource {
            ConfigResource::Topic(name) => {
                Self::put_config(image, Path::TopicConfig(name.clone()), config)
                    .and(vec![image.check_same_topic(name)].into())
            }
            ConfigResource::Broker(id) => Self::put_config(image, Path::BrokerConfig(*id), config),
            ConfigResource::Group(id) => {
                Self::set_or_delete_config(image, Path::GroupConfig(sanitize(id)), config)
            }
            ConfigResource::ClientMetrics(name) => {
                Self::set_or_delete_config(image, Path::ClientMetrics(sanitize(name)), config)
            }
        }
    }

    /// Replaces a user's SCRAM credentials and quotas.
    pub fn set_user_config(image: &ClusterImage, name: &str, config: &Properties) -> Self {
        Self::set_or_delete_config(image, Path::UserConfig(sanitize(name)), config)
    }

    /// Replaces all that is stored for a user, a client id, the two together, or an address.
    pub fn set_entity_config(
        image: &ClusterImage,
        entity: &QuotaEntity,
        config: &Properties,
    ) -> Self {
        let path = entity.path();
        Self::set_or_delete_config(image, path.clone(), config).below(&path)
    }

    /// Writes a config znode that is kept only while it has settings or children.
    fn set_or_delete_config(image: &ClusterImage, path: Path, config: &Properties) -> Self {
        let mut change = Self::put_config(image, path.clone(), config);
        if config.is_empty() {
            change.deleted_if_empty = empty_configs::candidates(&path);
        }
        change
    }

    fn put_config(image: &ClusterImage, path: Path, config: &Properties) -> Self {
        let notification = image.notify_of_config(&path);
        let mut ops = vec![image.put(path, kafka::Config::encode(config))];
        ops.extend(notification);
        ops.into()
    }

    /// Sets these features' levels, and keeps those of the others.
    pub fn set_feature_levels(image: &ClusterImage, levels: &BTreeMap<Feature, i16>) -> Self {
        let level = |it| levels.get(&it).copied().unwrap_or_else(|| image.chosen_feature_level(it));
        let levels = Feature::ALL.map(|it| (it.name().to_owned(), level(it))).into();
        let features = klamm::Features {
            levels,
            from_kafka_4: !image.is_taken_over(),
            from_kraft: image.is_from_kraft(),
            kafka_feature_znode: image.kafka_feature_znode(),
        };
        vec![image.put(Path::Features, features.encode())].into()
    }

    /// The znodes that it creates, sets or deletes.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.ops
            .iter()
            .filter(|op| !matches!(op, Op::Check { .. } | Op::Notify { .. }))
            .map(Op::path)
    }

    pub fn is_empty(&self) -> bool {
        self.ops.is_empty()
    }

    /// Whether every znode that this writes is within the size that can always be rewritten.
    pub fn fits(&self) -> bool {
        self.ops.iter().all(|op| op.request_bytes() <= MAX_ZNODE_BYTES)
    }

    /// Adds the znodes above `path` to those that are created beforehand.
    pub(crate) fn below(mut self, path: impl ToString) -> Self {
        self.parents.extend(ancestors(&path.to_string()));
        self
    }

    /// Combines two changes, so that they apply together.
    fn and(mut self, other: Self) -> Self {
        self.ops.extend(other.ops);
        self.parents.extend(other.parents);
        self.emptied.extend(other.emptied);
        self.deleted_if_empty.extend(other.deleted_if_empty);
        self
    }

    fn request_bytes(&self) -> usize {
        self.ops.iter().map(Op::request_bytes).sum()
    }
}

impl ClusterImage {
    pub(crate) fn version(&self, path: &Path) -> Option<i32> {
        self.znodes.stat(path).map(|stat| stat.version)
    }

    /// Writes a znode if it is still as this image shows it.
    pub(crate) fn put(&self, path: Path, data: Vec<u8>) -> Op {
        Op::put(&path, data, self.znodes.stat(&path))
    }

    /// Deletes a znode if this image shows it.
    fn remove(&self, path: Path) -> Option<Op> {
        self.znodes.stat(&path).map(|_| Op::delete(path, None))
    }

    /// Fails if the name has passed to another topic, whose versions start again from zero.
    fn check_same_topic(&self, name: &TopicName) -> Op {
        let kept = self.id_of(name).map(Path::KeptId).filter(|path| self.version(path).is_some());
        Op::check(kept.unwrap_or_else(|| Path::Topic(name.clone())), None)
    }
}
