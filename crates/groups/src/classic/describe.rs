//! A classic group, as ListGroups and DescribeGroups show it.

use kafka_protocol::protocol::StrBytes;
use klamm_protocol::messages::describe_groups_response::{DescribedGroup, DescribedGroupMember};
use klamm_protocol::messages::list_groups_response::ListedGroup;

use super::{ClassicGroup, ClassicState};
use crate::names::{InstanceId, Text};

impl ClassicGroup {
    pub(crate) fn listing(&self) -> ListedGroup {
        ListedGroup::default()
            .with_group_id(self.id.to_wire().into())
            .with_protocol_type(self.metadata.protocol_type.to_wire())
            .with_group_state(self.state())
            .with_group_type("classic".into())
    }

    /// The protocol and the subscriptions are shown only while no rebalance may change them.
    pub(crate) fn describe(&self) -> DescribedGroup {
        let stable = matches!(self.phase, ClassicState::Stable);
        let members = self.metadata.members.iter().map(|(id, member)| {
            let subscription = self.metadata.subscription(member).filter(|_| stable);
            DescribedGroupMember::default()
                .with_member_id(id.to_wire())
                .with_group_instance_id(member.instance_id.as_ref().map(InstanceId::to_wire))
                .with_client_id(member.client_id.to_wire())
                .with_client_host(member.client_host.to_wire())
                .with_member_metadata(subscription.cloned().unwrap_or_default())
                .with_member_assignment(member.assignment.clone())
        });
        let protocol = self.metadata.protocol.as_ref().filter(|_| stable);
        DescribedGroup::default()
            .with_group_id(self.id.to_wire().into())
            .with_group_state(self.state())
            .with_protocol_type(self.metadata.protocol_type.to_wire())
            .with_protocol_data(protocol.map(Text::to_wire).unwrap_or_default())
            .with_members(members.collect())
    }

    fn state(&self) -> StrBytes {
        StrBytes::from_static_str(match self.phase {
            ClassicState::Empty => "Empty",
            ClassicState::PreparingRebalance { .. } => "PreparingRebalance",
            ClassicState::CompletingRebalance { .. } => "CompletingRebalance",
            ClassicState::Stable => "Stable",
        })
    }
}
