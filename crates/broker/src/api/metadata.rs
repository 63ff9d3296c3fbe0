//! Metadata: the brokers, and who leads each partition.
//!
//! An empty list of topics means all of them in v0, and none after. Topics may be named by id from
//! v12. A topic that this request creates is in its reply, where Kafka has the client ask again.
//! A new topic or partition is left out until it has its first leaders.

use std::collections::{BTreeMap, BTreeSet};

use klamm_metadata::{ClusterImage, Partition, Topic, check_topic_name};
use klamm_protocol::messages::metadata_request::MetadataRequestTopic;
use klamm_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use klamm_protocol::messages::{MetadataRequest, MetadataResponse};
use klamm_protocol::{BrokerId, ErrorCode, LeaderEpoch, TopicId, TopicName};
use klamm_replication::{ReplicaError, TopicKey};
use klamm_security::acl::{Operation, Resource};

use super::mutation_quota::{Enforcement, MutationQuota};
use super::shared::{Nodes, unknown_topic};
use super::{Context, audit};

pub(super) async fn handle(context: &Context<'_>, request: MetadataRequest) -> MetadataResponse {
    let requested = request.topics.filter(|topics| context.version > 0 || !topics.is_empty());
    if context.version < 12 && requested.iter().flatten().any(uses_id) {
        return refusal(requested.into_iter().flatten());
    }
    let keys: Option<BTreeSet<_>> = requested.as_deref().map(keys);
    let refused = match &keys {
        Some(keys) => find_or_create(context, keys, request.allow_auto_topic_creation).await,
        None => BTreeMap::new(),
    };
    let nodes = Nodes::of(context);
    let with_operations = request.include_topic_authorized_operations;
    let topics = describe_topics(context, &nodes, keys.as_ref(), &refused, with_operations);
    let config = context.services.config();
    let brokers = nodes.all(&config).map(|node| {
        MetadataResponseBroker::default()
            .with_node_id(node.id)
            .with_host(node.host)
            .with_port(node.port)
            .with_rack(node.rack)
    });
    MetadataResponse::default()
        .with_brokers(brokers.collect())
        .with_cluster_id(Some(nodes.image.cluster_id().to_string().into()))
        .with_controller_id(nodes.controller())
        .with_topics(topics)
        .with_cluster_authorized_operations(
            context.cluster_operations(request.include_cluster_authorized_operations),
        )
}

/// The topics with these `keys` or, given none, all that the client may see.
fn describe_topics(
    context: &Context<'_>,
    nodes: &Nodes,
    keys: Option<&BTreeSet<TopicKey>>,
    refused: &BTreeMap<TopicName, ErrorCode>,
    with_operations: bool,
) -> Vec<MetadataResponseTopic> {
    let operations =
        |name: &str| context.authorized_operations(Resource::Topic(name), with_operations);
    let describe = |topic: &Topic| {
        describe_topic(nodes, topic, context.version)
            .with_topic_authorized_operations(operations(&topic.name))
    };
    let look_up = |key: &TopicKey| {
        let permitted = context.authorize_topic(Operation::Describe, key);
        match permitted.and_then(|()| key.find_in(&nodes.image)) {
            Ok(topic) if nodes.image.is_visible(&topic.name) => describe(topic),
            Err(ReplicaError::Denied(code)) => hidden(key, code),
            Ok(_) | Err(_) => missing(key, refused, operations),
        }
    };
    match keys {
        Some(keys) => keys.iter().map(look_up).collect(),
        None => {
            let visible = nodes.image.topics().filter(|topic| nodes.image.is_visible(&topic.name));
            visible
                .filter(|topic| may_describe(context, &topic.name))
                .map(|topic| describe(topic))
                .collect()
        }
    }
}

fn may_describe(context: &Context<'_>, topic: &str) -> bool {
    context.allows(Operation::Describe, Resource::Topic(topic))
}

fn uses_id(topic: &MetadataRequestTopic) -> bool {
    topic.name.is_none() || !topic.topic_id.is_nil()
}

/// A request that has any id is answered for its ids alone.
fn keys(topics: &[MetadataRequestTopic]) -> BTreeSet<TopicKey> {
    let by_id = topics.iter().any(uses_id);
    topics.iter().filter(|topic| uses_id(topic) == by_id).map(key).collect()
}

fn key(topic: &MetadataRequestTopic) -> TopicKey {
    match &topic.name {
        Some(name) if !uses_id(topic) => TopicKey::Name(name.into()),
        _ => TopicKey::Id(TopicId(topic.topic_id)),
    }
}

/// Returns why each topic that should have been created was not.
async fn find_or_create(
    context: &Context<'_>,
    keys: &BTreeSet<TopicKey>,
    may_create: bool,
) -> BTreeMap<TopicName, ErrorCode> {
    let services = context.services;
    let shows_all = |image: &ClusterImage| {
        keys.iter().all(|key| key.find_in(image).is_ok_and(|it| image.is_fully_visible(&it.name)))
    };
    let image = services.image_with(shows_all).await;
    let missing = keys.iter().filter_map(|key| match key {
        TopicKey::Name(name) if !image.is_visible(name) => Some(name.clone()),
        _ => None,
    });

    let mut missing: Vec<_> = missing.filter(|name| may_describe(context, name)).collect();
    if missing.is_empty() || !may_create || !services.config().auto_create_topics_enable {
        return BTreeMap::new();
    }
    let mut refused = BTreeMap::new();
    missing.retain(|name| {
        let denied =
            context.authorize_topic_or_cluster(Operation::Create, name, Operation::Create).err();
        refused.extend(denied.map(|denied| (name.clone(), denied.into())));
        denied.is_none()
    });
    refused.extend(charge_for_creation(context, &image, &mut missing));
    let audit = |name: &str, refusal| audit::automatic_creation(context, name, refusal);
    refused.extend(services.auto_create(missing, audit).await);
    refused
}

/// Takes out of `names` the topics that the client's `controller_mutation_rate` does not allow, and
/// returns their errors. As in Kafka, they stay unknown, and the client is not throttled.
fn charge_for_creation(
    context: &Context<'_>,
    image: &ClusterImage,
    names: &mut Vec<TopicName>,
) -> Vec<(TopicName, ErrorCode)> {
    let mut quota = MutationQuota::of(context, Enforcement::Strict);
    let partitions = context.services.config().num_partitions as usize;
    let mut refused = Vec::new();
    names.retain(|name| {
        // A topic that exists and waits for its first leaders has been charged for already.
        let is_free = check_topic_name(name).is_err() || image.topic(name).is_some();
        let is_allowed = is_free || quota.charge(partitions).is_ok();
        if !is_allowed {
            refused.push((name.clone(), ErrorCode::UnknownTopicOrPartition));
        }
        is_allowed
    });
    refused
}

fn missing(
    key: &TopicKey,
    refused: &BTreeMap<TopicName, ErrorCode>,
    operations: impl Fn(&str) -> i32,
) -> MetadataResponseTopic {
    let topic = MetadataResponseTopic::default();
    match key {
        TopicKey::Name(name) => topic
            .with_error_code(
                refused.get(name).copied().unwrap_or_else(|| unknown_topic(name)).code(),
            )
            .with_name(Some(name.into()))
            .with_is_internal(name.is_internal())
            .with_topic_authorized_operations(operations(name)),
        TopicKey::Id(id) => topic
            .with_error_code(ErrorCode::UnknownTopicId.code())
            .with_name(None)
            .with_topic_id(id.0),
    }
}

/// Says no more of a topic than the client did.
fn hidden(key: &TopicKey, error: ErrorCode) -> MetadataResponseTopic {
    let topic = MetadataResponseTopic::default().with_error_code(error.code());
    match key {
        TopicKey::Name(name) => topic.with_name(Some(name.into())),
        TopicKey::Id(id) => topic.with_name(None).with_topic_id(id.0),
    }
}

fn refusal(topics: impl Iterator<Item = MetadataRequestTopic>) -> MetadataResponse {
    let topics = topics.map(|topic| {
        MetadataResponseTopic::default()
            .with_error_code(ErrorCode::InvalidRequest.code())
            .with_name(Some(topic.name.unwrap_or_default()))
            .with_topic_id(topic.topic_id)
    });
    MetadataResponse::default().with_topics(topics.collect())
}

fn describe_topic(nodes: &Nodes, topic: &Topic, version: i16) -> MetadataResponseTopic {
    let visible = topic.partitions.iter().take(nodes.image.visible_partitions(topic));
    let partitions = (0..).zip(visible).map(|(index, partition)| {
        describe_partition(nodes, partition, version)
            .with_partition_index(index)
            .with_offline_replicas(nodes.offline_replicas(topic, index))
    });
    MetadataResponseTopic::default()
        .with_name(Some((&topic.name).into()))
        .with_topic_id(topic.id.0)
        .with_is_internal(topic.name.is_internal())
        .with_partitions(partitions.collect())
}

fn describe_partition(
    nodes: &Nodes,
    partition: &Partition,
    version: i16,
) -> MetadataResponsePartition {
    // v0 lists only the replicas whose brokers it lists too.
    let shown = |ids: &[BrokerId]| -> Vec<_> {
        let ids = ids.iter().filter(|id| version > 0 || nodes.is_reachable(**id));
        ids.map(|id| (*id).into()).collect()
    };
    let state = partition.state.as_ref();
    let replicas = shown(&partition.replicas);
    let leader = nodes.leader(partition);
    let error = match leader {
        Err(ErrorCode::ListenerNotFound) if version < 6 => Some(ErrorCode::LeaderNotAvailable),
        Ok(_) if replicas.len() < partition.replicas.len() => Some(ErrorCode::ReplicaNotAvailable),
        leader => leader.err(),
    };
    MetadataResponsePartition::default()
        .with_error_code(error.map_or(0, |error| error.code()))
        .with_leader_id(BrokerId::to_wire(leader.ok()).into())
        .with_leader_epoch(LeaderEpoch::to_wire(state.map(|state| state.leader_epoch)))
        .with_replica_nodes(replicas)
        .with_isr_nodes(state.map(|state| shown(&state.isr)).unwrap_or_default())
}
