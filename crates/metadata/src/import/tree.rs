//! A cluster's znodes, put together in memory.

use std::collections::{BTreeMap, BTreeSet};

use klamm_config::Properties;
use klamm_protocol::messages::kraft::DelegationTokenRecord;
use klamm_protocol::{BrokerId, LeaderEpoch, Timestamp, TopicId, TopicName};

use crate::acl::{Entry, Pattern};
use crate::write::MAX_ZNODE_BYTES;
use crate::znode::path::{ancestors, sanitize};
use crate::znode::{Path, acl, kafka, klamm, path, token};
use crate::znode_name::is_znode_name;
use crate::{Assignment, ConfigResource, DelegationToken, Feature, QuotaEntity, check_topic_name};

/// Every znode but the cluster's id, by path. A method's error says why no store could hold what
/// it was given, and quotes no value.
#[derive(Clone, PartialEq)]
pub struct ImportedTree(BTreeMap<String, Vec<u8>>);

pub struct ImportedPartition {
    pub assignment: Assignment,
    pub leader: Option<BrokerId>,
    pub leader_epoch: LeaderEpoch,
    /// The replicas that have every committed record, with a leader or without.
    pub complete: Vec<BrokerId>,
}

impl Default for ImportedTree {
    fn default() -> Self {
        Self(path::SKELETON.iter().map(|path| (path.to_string(), Vec::new())).collect())
    }
}

impl ImportedTree {
    pub fn add_topic(
        &mut self,
        name: &TopicName,
        id: TopicId,
        partitions: &[ImportedPartition],
    ) -> Result<(), String> {
        check_topic_name(name).map_err(|error| error.to_string())?;
        let path = Path::Topic(name.clone());
        if self.0.contains_key(&path.to_string()) {
            return Err("two topics have this name".into());
        }
        let assignments = Vec::from_iter(partitions.iter().map(|it| it.assignment.clone()));
        let data = kafka::Topic::encode(id, &assignments);
        if kafka::Topic::decode(&data)?.partitions.len() != partitions.len() {
            return Err("a partition has no replicas".into());
        }
        self.put(path, data)?;
        for (index, partition) in (0..).zip(partitions) {
            let state = kafka::State {
                controller_epoch: 0,
                leader: partition.leader,
                leader_epoch: partition.leader_epoch,
                isr: partition.complete.clone(),
            };
            let data = state.encode();
            kafka::State::decode(&data)?;
            self.put(Path::State(name.clone(), index), data)?;
        }
        Ok(())
    }

    pub fn set_config(
        &mut self,
        resource: &ConfigResource,
        config: &Properties,
    ) -> Result<(), String> {
        let path = match resource {
            ConfigResource::Topic(name) => Path::TopicConfig(name.clone()),
            ConfigResource::Broker(id) => Path::BrokerConfig(*id),
            ConfigResource::Group(id) => Path::GroupConfig(sanitize(id)),
            ConfigResource::ClientMetrics(name) => Path::ClientMetrics(sanitize(name)),
        };
        self.put(path, kafka::Config::encode(config))
    }

    /// Sets an entity's quotas, which for a user go together with its SCRAM credentials.
    pub fn set_entity_config(
        &mut self,
        entity: &QuotaEntity,
        config: &Properties,
    ) -> Result<(), String> {
        let path = entity.path();
        if Path::parse(&path.to_string()).as_ref() != Some(&path) {
            return Err("a znode cannot have this name".into());
        }
        self.put(path, kafka::Config::encode(config))
    }

    pub fn set_acls(&mut self, pattern: &Pattern, entries: &BTreeSet<Entry>) -> Result<(), String> {
        if !pattern.is_storable() {
            return Err("a znode cannot have this name".into());
        }
        let data = acl::Acls::encode(entries);
        acl::Acls::decode(&data)?;
        self.put(Path::Acl(pattern.clone()), data)
    }

    pub fn add_token(&mut self, record: &DelegationTokenRecord) -> Result<(), String> {
        let token = DelegationToken {
            id: record.token_id.to_string(),
            owner: record.owner.to_string(),
            requester: record.requester.to_string(),
            renewers: record.renewers.iter().map(ToString::to_string).collect(),
            issued: Timestamp(record.issue_timestamp),
            expires: Timestamp(record.expiration_timestamp),
            max_expiry: Timestamp(record.max_timestamp),
        };
        self.put(Path::Token(sanitize(&token.id)), token::encode(&token))
    }

    /// A cluster that has all of Klamm's features gets no znode, as if Klamm had created it.
    pub fn set_feature_levels(&mut self, levels: &BTreeMap<String, i16>) -> Result<(), String> {
        let is_on = |it: &Feature| levels.get(it.name()).is_some_and(|&at| at >= it.max_level());
        if Feature::ALL.iter().all(is_on) {
            return Ok(());
        }
        let from_kafka_4 = Feature::ALL.iter().filter(|it| it.is_from_kafka_4_0()).all(is_on);
        let features = klamm::Features {
            levels: levels.clone(),
            from_kafka_4,
            from_kraft: true,
            ..Default::default()
        };
        self.put(Path::Features, features.encode())
    }

    /// Keeps the ids below `next` from being handed out. `broker` took the last block of them.
    pub fn set_next_producer_id(&mut self, broker: BrokerId, next: i64) -> Result<(), String> {
        if next <= 0 {
            return Ok(());
        }
        self.put(path::PRODUCER_ID_BLOCK, kafka::ProducerIdBlock::encode(broker, &(0..next)))
    }

    /// Each after its parent.
    pub(super) fn znodes(&self) -> &BTreeMap<String, Vec<u8>> {
        &self.0
    }

    fn put(&mut self, path: impl ToString, data: Vec<u8>) -> Result<(), String> {
        let path = path.to_string();
        if !path.split('/').skip(1).all(is_znode_name) {
            return Err("a znode cannot have this name".into());
        }
        if path.len() + data.len() > MAX_ZNODE_BYTES {
            return Err(format!("it takes more than the {MAX_ZNODE_BYTES} bytes of a znode"));
        }
        for parent in ancestors(&path) {
            self.0.entry(parent).or_default();
        }
        self.0.insert(path, data);
        Ok(())
    }
}
