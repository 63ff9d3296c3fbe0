//! Makes znodes of KRaft's metadata, or says what cannot be carried over.

use std::collections::{BTreeMap, BTreeSet};

use klamm_config::{BrokerConfig, Properties, is_stored_password};
use klamm_metadata::acl::{Entry, Operation, Pattern, PatternType, Permission, ResourceType};
use klamm_metadata::import::{ImportedPartition, ImportedTree};
use klamm_metadata::{Assignment, ConfigResource, EntityName, QuotaEntity};
use klamm_protocol::messages::kraft::{AccessControlEntryRecord, PartitionRecord};
use klamm_protocol::{BrokerId, LeaderEpoch, TopicId, TopicName};
use klamm_security::sasl::scram::{Credential, Hash};
use klamm_security::{BrokerSecurity, PasswordEncoder};

use crate::error::{KraftError, Result};
use crate::image::{self, Image, Migration, TOPIC_RESOURCE};
use crate::release::MetadataVersion;

const BROKER_RESOURCE: i8 = 4;
const CLIENT_METRICS_RESOURCE: i8 = 16;
const GROUP_RESOURCE: i8 = 32;

/// `broker` is this node, unless it is only a controller. The settings that are stored for it must
/// let it start. Blocks, to encrypt passwords and open stores.
pub(crate) fn convert(
    image: &Image,
    config: &BrokerConfig,
    broker: Option<BrokerId>,
) -> Result<ImportedTree> {
    if image.migration == Migration::UnderWay {
        return Err(unsupported("the migration from ZooKeeper".into())("it is not finalised"));
    }
    let mut tree = ImportedTree::default();
    add_features(image, &mut tree)?;
    add_topics(image, config, &mut tree)?;
    let of_brokers = add_configs(image, config, &mut tree)?;
    if let Some(id) = broker {
        let stored = |id| of_brokers.get(&id).cloned().unwrap_or_default();
        let (defaults, own) = (stored(None), stored(Some(id)));
        let mut live = config.with_dynamic(&defaults, &own);
        live.broker_id = Some(id);
        live.check_stored_for_broker(None, &defaults)?;
        live.check_stored_for_broker(Some(id), &own)?;
        BrokerSecurity::load(&live)?;
    }
    add_quotas_and_credentials(image, &mut tree)?;
    add_acls(image, &mut tree)?;
    for token in image.tokens.values() {
        let what = format!("a delegation token of {:?}", token.owner.as_str());
        tree.add_token(token).map_err(unsupported(what))?;
    }
    if let Some(block) = &image.producer_ids {
        tree.set_next_producer_id(BrokerId(block.broker_id), block.next_producer_id)
            .map_err(unsupported("the producer ids".into()))?;
    }
    Ok(tree)
}

/// Each user's SCRAM credentials, as its znode holds them.
pub(crate) fn credentials(image: &Image) -> Result<BTreeMap<String, Properties>> {
    let mut users = BTreeMap::<_, Properties>::new();
    for ((name, mechanism), record) in &image.credentials {
        let refuse = || unsupported(format!("the SCRAM credential of {name:?}"));
        let hash = Hash::ALL.into_iter().find(|hash| *hash as i8 == *mechanism);
        let hash = hash.ok_or_else(|| refuse()("its mechanism is unknown"))?;
        let iterations = u32::try_from(record.iterations);
        let credential = Credential {
            salt: record.salt.to_vec(),
            stored_key: record.stored_key.to_vec(),
            server_key: record.server_key.to_vec(),
            iterations: iterations.map_err(|_| refuse()("its iterations are negative"))?,
        };
        let user = users.entry(name.clone()).or_default();
        user.insert(hash.mechanism().into(), credential.to_string());
    }
    Ok(users)
}

/// For `map_err`.
fn unsupported<R: ToString>(what: String) -> impl FnOnce(R) -> KraftError {
    move |reason| KraftError::Unsupported { what, reason: reason.to_string() }
}

fn add_features(image: &Image, tree: &mut ImportedTree) -> Result<()> {
    // Nothing says that a new cluster should lack a feature.
    if image.features.is_empty() {
        return Ok(());
    }
    let mut levels = image.features.clone();
    let (latest, level) = (MetadataVersion::LATEST, levels.remove(MetadataVersion::FEATURE));
    if let Some(level) = level.filter(|&level| level > latest.level()) {
        let reason = format!("Klamm reads up to level {}, which is {latest}", latest.level());
        return Err(unsupported(format!("{}={level}", MetadataVersion::FEATURE))(reason));
    }
    tree.set_feature_levels(&levels).map_err(unsupported("the features".into()))
}

fn add_topics(image: &Image, config: &BrokerConfig, tree: &mut ImportedTree) -> Result<()> {
    for (&id, topic) in &image.topics {
        let name = TopicName::from(topic.name.as_str());
        let stored = image.configs.get(&(TOPIC_RESOURCE, topic.name.clone()));
        let stored = stored.cloned().unwrap_or_default();
        config.check_stored_for_topic(&name, &stored)?;
        let mut add = || {
            if !topic.partitions.keys().copied().eq(0..topic.partitions.len() as i32) {
                return Err("one of its partitions is missing".into());
            }
            let partitions = Vec::from_iter(topic.partitions.values().map(partition));
            tree.add_topic(&name, TopicId(id), &partitions)?;
            tree.set_config(&ConfigResource::Topic(name.clone()), &stored)
        };
        add().map_err(unsupported(format!("the topic {name:?}")))?;
    }
    Ok(())
}

fn partition(record: &PartitionRecord) -> ImportedPartition {
    let brokers = |ids: &[i32]| ids.iter().copied().map(BrokerId).collect();
    let leader = BrokerId::from_wire(record.leader);
    // Kafka 4 empties the ISR as the last replica stops, which then is among the eligible (KIP-966).
    let complete = match &record.eligible_leader_replicas {
        Some(eligible) if leader.is_none() && record.isr.is_empty() => eligible,
        _ => &record.isr,
    };
    ImportedPartition {
        assignment: Assignment {
            replicas: brokers(&record.replicas),
            adding: brokers(&record.adding_replicas),
            removing: brokers(&record.removing_replicas),
        },
        leader,
        leader_epoch: LeaderEpoch(record.leader_epoch),
        complete: brokers(complete),
    }
}

/// Adds all settings but the topics'. Returns those of each broker, and with `None` of all.
fn add_configs(
    image: &Image,
    config: &BrokerConfig,
    tree: &mut ImportedTree,
) -> Result<BTreeMap<Option<BrokerId>, Properties>> {
    let mut of_brokers = BTreeMap::new();
    for ((kind, name), stored) in &image.configs {
        let mut add = || match *kind {
            TOPIC_RESOURCE => Ok(()),
            GROUP_RESOURCE => tree.set_config(&ConfigResource::Group(name.clone()), stored),
            CLIENT_METRICS_RESOURCE => {
                tree.set_config(&ConfigResource::ClientMetrics(name.clone()), stored)
            }
            BROKER_RESOURCE => {
                let id = name.parse().ok().and_then(BrokerId::from_wire);
                if id.is_none() && !name.is_empty() {
                    return Err("that is not a broker's id".into());
                }
                let encrypted = encrypt_passwords(stored, config)?;
                tree.set_config(&ConfigResource::Broker(id), &encrypted)?;
                of_brokers.insert(id, encrypted);
                Ok(())
            }
            other => Err(format!("the type of resource {other} is unknown")),
        };
        let owner = if *kind == BROKER_RESOURCE { "broker " } else { "" };
        add().map_err(unsupported(format!("a setting of {owner}{name:?}")))?;
    }
    Ok(of_brokers)
}

/// KRaft's log holds passwords in the clear, and a znode may not.
fn encrypt_passwords(stored: &Properties, config: &BrokerConfig) -> Result<Properties, String> {
    let mut encrypted = Properties::new();
    for (key, text) in stored {
        if !is_stored_password(key) {
            encrypted.insert(key.clone(), text.clone());
        } else if !config.ignores_stored(key) {
            let text = PasswordEncoder::new(config).encrypt(text);
            let text = text.map_err(|reason| format!("{key:?} is a password. {reason}"))?;
            encrypted.insert(key.clone(), text);
        }
    }
    Ok(encrypted)
}

fn add_quotas_and_credentials(image: &Image, tree: &mut ImportedTree) -> Result<()> {
    let user = |name: String| QuotaEntity::User(EntityName::Given(name.into()));
    let users = credentials(image)?.into_iter().map(|(name, config)| (user(name), config));
    let mut entities = BTreeMap::from_iter(users);
    for (parts, quotas) in &image.quotas {
        let refuse = unsupported(format!("the quota of {parts:?}"));
        let entity = quota_entity(parts).ok_or_else(|| refuse("no quota is for such an entity"))?;
        entities.entry(entity).or_default().extend(quotas.clone());
    }
    for (entity, config) in &entities {
        let what = format!("what is stored for {entity:?}");
        tree.set_entity_config(entity, config).map_err(unsupported(what))?;
    }
    Ok(())
}

fn quota_entity(parts: &image::QuotaEntity) -> Option<QuotaEntity> {
    let name = |kind: &str| match parts.get(kind)? {
        Some(name) => Some(EntityName::Given(name.as_str().into())),
        None => Some(EntityName::Default),
    };
    match (name("user"), name("client-id"), name("ip"), parts.len()) {
        (Some(user), None, None, 1) => Some(QuotaEntity::User(user)),
        (None, Some(client), None, 1) => Some(QuotaEntity::Client(client)),
        (Some(user), Some(client), None, 2) => Some(QuotaEntity::UserAndClient(user, client)),
        (None, None, Some(address), 1) => Some(QuotaEntity::Ip(address)),
        _ => None,
    }
}

/// No ACL is left out, since that could grant a right: it may deny, or be a resource's only one.
fn add_acls(image: &Image, tree: &mut ImportedTree) -> Result<()> {
    let mut patterns = BTreeMap::<_, BTreeSet<_>>::new();
    for record in image.acls.values() {
        let (principal, name) = (record.principal.as_str(), record.resource_name.as_str());
        let what = format!("an ACL of {principal:?} on {name:?}");
        let (pattern, entry) = acl(record).map_err(unsupported(what))?;
        patterns.entry(pattern).or_default().insert(entry);
    }
    for (pattern, entries) in &patterns {
        let what = format!("an ACL on {:?}", pattern.name);
        tree.set_acls(pattern, entries).map_err(unsupported(what))?;
    }
    Ok(())
}

fn acl(record: &AccessControlEntryRecord) -> Result<(Pattern, Entry), String> {
    let lacks = |what: &str, code: i8| format!("Klamm lacks its {what}, which has the code {code}");
    let AccessControlEntryRecord {
        resource_type, pattern_type, operation, permission_type, ..
    } = *record;
    if record.host.contains('/') {
        return Err("Klamm takes no range of addresses as a host".into());
    }
    let pattern = Pattern {
        resource_type: ResourceType::from_wire(resource_type)
            .ok_or_else(|| lacks("type of resource", resource_type))?,
        pattern_type: PatternType::from_wire(pattern_type)
            .ok_or_else(|| lacks("type of pattern", pattern_type))?,
        name: record.resource_name.as_str().into(),
    };
    let entry = Entry {
        principal: record.principal.to_string(),
        host: record.host.to_string(),
        operation: Operation::from_wire(operation).ok_or_else(|| lacks("operation", operation))?,
        permission: Permission::from_wire(permission_type)
            .ok_or_else(|| lacks("permission", permission_type))?,
    };
    Ok((pattern, entry))
}
