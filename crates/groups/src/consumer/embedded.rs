//! The subscriptions and assignments that classic consumers carry inside their requests.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use kafka_protocol::protocol::Message;
use klamm_protocol::TopicName;
use klamm_protocol::frame::{decode_embedded, encode_embedded};
use klamm_protocol::messages::consumer_protocol_assignment::TopicPartition;
use klamm_protocol::messages::{ConsumerProtocolAssignment, ConsumerProtocolSubscription};

use super::{ClassicProfile, Profile};
use crate::assignor::{Assignment, Partition, by_topic};
use crate::catalog::CatalogView;
use crate::classic::{self, Protocol};

/// The one classic protocol type that a coordinator understands.
pub(crate) const CONSUMER: &str = "consumer";

/// A classic member in the terms of the consumer protocol, and the partitions that it says it owns.
/// `None` if its subscription is malformed.
pub(super) fn read_member(
    member: &classic::Member,
    view: &CatalogView,
) -> Option<(Profile, Assignment)> {
    let subscription: ConsumerProtocolSubscription =
        decode_embedded(&member.protocols.first()?.metadata)?;
    let topics: Arc<[TopicName]> =
        Profile::sorted_topics(subscription.topics.iter().map(|name| name.as_str()));
    let profile = Profile {
        instance_id: member.instance_id.clone(),
        rack: subscription.rack_id.as_deref().filter(|rack| !rack.is_empty()).map(Into::into),
        client_id: member.client_id.clone(),
        client_host: member.client_host.clone(),
        topics,
        rebalance_timeout: member.timeouts.rebalance,
        classic: Some(ClassicProfile {
            session_timeout: member.timeouts.session,
            protocols: member.protocols.clone(),
        }),
        memory: member.charge.clone().into(),
        ..Profile::default()
    };
    let owned = subscription.owned_partitions.iter();
    Some((profile, existing(owned.map(|it| (it.topic.as_str(), &*it.partitions)), view)))
}

pub(super) enum Unreadable {
    Malformed,
    /// It has data of a custom assignor's, such as that of Streams, which would be lost.
    Custom,
}

pub(super) fn read_assignment(bytes: &Bytes, view: &CatalogView) -> Result<Assignment, Unreadable> {
    if bytes.is_empty() {
        return Ok(Assignment::new());
    }
    let assignment: ConsumerProtocolAssignment =
        decode_embedded(bytes).ok_or(Unreadable::Malformed)?;
    if assignment.user_data.is_some_and(|data| !data.is_empty()) {
        return Err(Unreadable::Custom);
    }
    let topics = assignment.assigned_partitions.iter();
    Ok(existing(topics.map(|it| (it.topic.as_str(), &*it.partitions)), view))
}

/// In the version of the member's subscription.
pub(super) fn write_assignment<'a>(
    partitions: impl Iterator<Item = &'a Partition>,
    protocols: &[Protocol],
    view: &CatalogView,
) -> Bytes {
    let topics = by_topic(partitions).into_iter().filter_map(|(id, partitions)| {
        let name = (&view.catalog.topic_name(id)?).into();
        Some(TopicPartition::default().with_topic(name).with_partitions(partitions))
    });
    let assignment = ConsumerProtocolAssignment::default()
        .with_assigned_partitions(topics.collect())
        .with_user_data(None);
    let version = protocols.first().and_then(|it| it.metadata.clone().try_get_i16().ok());
    let version = version.unwrap_or(0).clamp(0, ConsumerProtocolAssignment::VERSIONS.max);
    encode_embedded(&assignment, version).expect("every version holds any topic's partitions")
}

fn existing<'a>(
    topics: impl Iterator<Item = (&'a str, &'a [i32])>,
    view: &CatalogView,
) -> Assignment {
    let known = topics.filter_map(|(name, indexes)| Some((view.catalog.topic(name)?, indexes)));
    let partitions = known.flat_map(|(topic, indexes)| {
        let indexes = indexes.iter().filter(move |index| (0..topic.partitions).contains(index));
        indexes.map(move |&index| Partition { topic: topic.id, index })
    });
    partitions.collect()
}
