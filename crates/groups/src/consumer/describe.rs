//! A consumer group, as ListGroups and ConsumerGroupDescribe show it.

use std::collections::BTreeSet;

use kafka_protocol::protocol::StrBytes;
use klamm_protocol::messages::consumer_group_describe_response::{
    Assignment, DescribedGroup, Member, TopicPartitions,
};
use klamm_protocol::messages::list_groups_response::ListedGroup;

use super::ConsumerGroup;
use super::embedded::CONSUMER;
use crate::assignor::{Partition, by_topic};
use crate::catalog::CatalogView;
use crate::membership::MemberState;
use crate::names::{InstanceId, Text};
use crate::settings::Settings;

impl ConsumerGroup {
    pub(crate) fn listing(&self) -> ListedGroup {
        ListedGroup::default()
            .with_group_id(self.id.to_wire().into())
            .with_protocol_type(CONSUMER.into())
            .with_group_state(self.state())
            .with_group_type("consumer".into())
    }

    pub(crate) fn describe(&self, settings: &Settings, view: &CatalogView) -> DescribedGroup {
        let members = self.members.sorted().into_iter().map(|(id, member)| {
            let (profile, held) = (&member.profile, BTreeSet::from_iter(member.progress.held()));
            Member::default()
                .with_member_id(id.to_wire())
                .with_instance_id(profile.instance_id.as_ref().map(InstanceId::to_wire))
                .with_rack_id(profile.rack.as_ref().map(Text::to_wire))
                .with_member_epoch(member.progress.epoch)
                .with_client_id(profile.client_id.to_wire())
                .with_client_host(profile.client_host.to_wire())
                .with_subscribed_topic_names(profile.topics.iter().map(Into::into).collect())
                .with_subscribed_topic_regex(Some(profile.regex.to_wire()))
                .with_assignment(assignment(held.into_iter(), view))
                .with_target_assignment(assignment(self.target_of(id).iter(), view))
                .with_member_type(profile.classic.is_none().into())
        });
        DescribedGroup::default()
            .with_group_id(self.id.to_wire().into())
            .with_group_state(self.state())
            .with_group_epoch(self.current.epoch)
            .with_assignment_epoch(self.assigned.epoch)
            .with_assignor_name(self.assignor(settings).name().into())
            .with_members(members.collect())
    }

    fn state(&self) -> StrBytes {
        let mut progress = self.members.values().map(|member| &member.progress);
        StrBytes::from_static_str(if self.is_empty() {
            "Empty"
        } else if self.current.epoch > self.assigned.epoch {
            "Assigning"
        } else if progress
            .any(|it| it.state != MemberState::Stable || it.epoch != self.assigned.epoch)
        {
            "Reconciling"
        } else {
            "Stable"
        })
    }
}

/// Leaves out topics that have been deleted.
fn assignment<'a>(
    partitions: impl Iterator<Item = &'a Partition>,
    view: &CatalogView,
) -> Assignment {
    let topics = by_topic(partitions).into_iter().filter_map(|(id, partitions)| {
        let name = (&view.catalog.topic_name(id)?).into();
        let topic = TopicPartitions::default().with_topic_id(id.0).with_topic_name(name);
        Some(topic.with_partitions(partitions))
    });
    Assignment::default().with_topic_partitions(topics.collect())
}
