//! The cluster's metadata as KRaft's records leave it.

use std::collections::BTreeMap;

use klamm_config::Properties;
use klamm_protocol::TopicId;
use klamm_protocol::messages::kraft::{
    AccessControlEntryRecord, ClientQuotaRecord, DelegationTokenRecord, MetadataRecord,
    PartitionChangeRecord, PartitionRecord, ProducerIdsRecord, UserScramCredentialRecord,
};
use uuid::Uuid;

/// The `resource_type` of a topic's settings.
pub(crate) const TOPIC_RESOURCE: i8 = 2;
/// The `leader` of a change that keeps the leader and its epoch.
const NO_LEADER_CHANGE: i32 = -2;

/// By type of entity, its name, or `None` for the default.
pub(crate) type QuotaEntity = BTreeMap<String, Option<String>>;

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Image {
    pub(crate) topics: BTreeMap<Uuid, Topic>,
    /// By the resource's type and name.
    pub(crate) configs: BTreeMap<(i8, String), Properties>,
    pub(crate) quotas: BTreeMap<QuotaEntity, Properties>,
    pub(crate) acls: BTreeMap<Uuid, AccessControlEntryRecord>,
    /// By user and mechanism.
    pub(crate) credentials: BTreeMap<(String, i8), UserScramCredentialRecord>,
    pub(crate) tokens: BTreeMap<String, DelegationTokenRecord>,
    pub(crate) features: BTreeMap<String, i16>,
    pub(crate) producer_ids: Option<ProducerIdsRecord>,
    pub(crate) migration: Migration,
    /// The records of a transaction that has not ended. None of them has applied.
    transaction: Option<Vec<MetadataRecord>>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Topic {
    pub(crate) name: String,
    pub(crate) partitions: BTreeMap<i32, PartitionRecord>,
}

/// How far the cluster has come from ZooKeeper to KRaft (KIP-866).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Migration {
    /// It began on KRaft.
    #[default]
    None,
    UnderWay,
    Finished,
}

impl Image {
    /// Whether no record has applied.
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self { transaction: self.transaction.clone(), ..Self::default() }
    }

    /// The error says what contradicts the records before.
    pub(crate) fn apply(&mut self, record: MetadataRecord) -> Result<(), String> {
        use MetadataRecord as R;
        let is_boundary = matches!(
            record,
            R::BeginTransaction(_) | R::EndTransaction(_) | R::AbortTransaction(_)
        );
        if !is_boundary && let Some(held) = &mut self.transaction {
            held.push(record);
            return Ok(());
        }
        match record {
            R::BeginTransaction(_) => {
                if self.transaction.replace(Vec::new()).is_some() {
                    return Err("a transaction begins inside another".into());
                }
            }
            R::EndTransaction(_) => {
                self.end_transaction()?.into_iter().try_for_each(|held| self.apply(held))?;
            }
            R::AbortTransaction(_) => drop(self.end_transaction()?),
            R::Topic(it) => {
                let topic = Topic { name: it.name.to_string(), partitions: BTreeMap::new() };
                self.topics.insert(it.topic_id, topic);
            }
            R::RemoveTopic(it) => {
                let topic = self.topics.remove(&it.topic_id).ok_or_else(|| unknown(it.topic_id))?;
                self.configs.remove(&(TOPIC_RESOURCE, topic.name));
            }
            R::Partition(it) => {
                drop(self.topic(it.topic_id)?.partitions.insert(it.partition_id, it))
            }
            R::PartitionChange(it) => self.change_partition(it)?,
            R::ClearElr(it) => self.clear_eligible_replicas(&it.topic_name),
            R::Config(it) => {
                let resource = (it.resource_type, it.resource_name.to_string());
                edit(&mut self.configs, resource, &it.name, it.value.map(|text| text.to_string()));
            }
            R::ClientQuota(ClientQuotaRecord { entity, key, value, remove }) => {
                let parts = entity.into_iter().map(|part| {
                    (part.entity_type.to_string(), part.entity_name.map(|name| name.to_string()))
                });
                edit(&mut self.quotas, parts.collect(), &key, (!remove).then(|| value.to_string()));
            }
            R::AccessControlEntry(it) => drop(self.acls.insert(it.id, it)),
            R::RemoveAccessControlEntry(it) => drop(self.acls.remove(&it.id)),
            R::UserScramCredential(it) => {
                self.credentials.insert((it.name.to_string(), it.mechanism), it);
            }
            R::RemoveUserScramCredential(it) => {
                self.credentials.remove(&(it.name.to_string(), it.mechanism));
            }
            R::DelegationToken(it) => drop(self.tokens.insert(it.token_id.to_string(), it)),
            R::RemoveDelegationToken(it) => drop(self.tokens.remove(it.token_id.as_str())),
            R::FeatureLevel(it) => {
                self.features.insert(it.name.to_string(), it.feature_level);
            }
            R::ProducerIds(it) => self.producer_ids = Some(it),
            R::ZkMigrationState(it) => {
                self.migration = match it.zk_migration_state {
                    0 => Migration::None,
                    3 => Migration::Finished,
                    _ => Migration::UnderWay,
                };
            }
        }
        Ok(())
    }

    fn end_transaction(&mut self) -> Result<Vec<MetadataRecord>, String> {
        self.transaction.take().ok_or_else(|| "a transaction ends that has not begun".into())
    }

    fn topic(&mut self, id: Uuid) -> Result<&mut Topic, String> {
        self.topics.get_mut(&id).ok_or_else(|| unknown(id))
    }

    fn change_partition(&mut self, change: PartitionChangeRecord) -> Result<(), String> {
        let (topic, index) = (self.topic(change.topic_id)?, change.partition_id);
        let Some(partition) = topic.partitions.get_mut(&index) else {
            return Err(format!("the topic {:?} has no partition {index}", topic.name));
        };
        for (list, changed) in [
            (&mut partition.replicas, change.replicas),
            (&mut partition.isr, change.isr),
            (&mut partition.adding_replicas, change.adding_replicas),
            (&mut partition.removing_replicas, change.removing_replicas),
        ] {
            if let Some(changed) = changed {
                *list = changed;
            }
        }
        if change.eligible_leader_replicas.is_some() {
            partition.eligible_leader_replicas = change.eligible_leader_replicas;
        }
        // Naming the same leader again is how Kafka raises the epoch.
        if change.leader != NO_LEADER_CHANGE {
            partition.leader = change.leader;
            partition.leader_epoch = partition.leader_epoch.saturating_add(1);
        }
        Ok(())
    }

    fn clear_eligible_replicas(&mut self, name: &str) {
        let topics = self.topics.values_mut().filter(|topic| name.is_empty() || topic.name == name);
        for partition in topics.flat_map(|topic| topic.partitions.values_mut()) {
            partition.eligible_leader_replicas = None;
        }
    }
}

fn unknown(topic: Uuid) -> String {
    format!("no topic has the id {}", TopicId(topic))
}

/// Sets or removes one key of an owner. An owner without keys is removed.
fn edit<K: Ord>(all: &mut BTreeMap<K, Properties>, owner: K, key: &str, value: Option<String>) {
    let mut config = all.remove(&owner).unwrap_or_default();
    match value {
        Some(value) => config.insert(key.to_owned(), value),
        None => config.remove(key),
    };
    if !config.is_empty() {
        all.insert(owner, config);
    }
}
