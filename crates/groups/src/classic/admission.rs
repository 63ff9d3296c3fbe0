//! Checks a JoinGroup request and copies what may be kept of it, before any group is locked.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::JoinGroupRequest;
use klamm_protocol::messages::MAX_STRING;
use uuid::Uuid;
use uuid::fmt::Hyphenated;

use super::{Member, Protocol, Timeouts};
use crate::Client;
use crate::memory::MemberMemory;
use crate::names::MemberId;
use crate::settings::Settings;

/// A request to join that is valid in itself.
pub(crate) struct Join<'a> {
    pub(crate) group_id: &'a str,
    /// Empty if the client has no id yet.
    pub(crate) member_id: &'a str,
    pub(crate) protocol_type: &'a str,
    pub(crate) member: Member,
    version: i16,
}

impl<'a> Join<'a> {
    /// Leaves room for the UUID that makes a member id of a client or instance id.
    const MAX_TEXT: usize = MAX_STRING - Hyphenated::LENGTH - 1;

    pub(crate) fn admit(
        request: &'a JoinGroupRequest,
        client: Client,
        settings: &Settings,
        memory: &MemberMemory,
    ) -> Result<Self, ErrorCode> {
        let allowed = settings.min_session_timeout..=settings.max_session_timeout;
        let timeouts =
            Timeouts::from_millis(request.session_timeout_ms, request.rebalance_timeout_ms)
                .filter(|timeouts| allowed.contains(&timeouts.session))
                .ok_or(ErrorCode::InvalidSessionTimeout)?;
        // One member that cannot be stored would stop its whole group.
        if strings(request, client).any(|text| text.len() > Self::MAX_TEXT) {
            return Err(ErrorCode::InvalidRequest);
        }
        // A consumer group takes in any id, and its timer would keep one that no record can hold.
        if request.member_id.len() > MAX_STRING {
            return Err(ErrorCode::UnknownMemberId);
        }
        let charge = memory.charge(size(request, client), &request.group_id, client)?;
        let member = Member {
            instance_id: request.group_instance_id.as_deref().map(Into::into),
            client_id: client.id.into(),
            client_host: client.host.into(),
            timeouts,
            protocols: protocols(request),
            assignment: Bytes::new(),
            charge: Some(charge),
        };
        let JoinGroupRequest { group_id, member_id, protocol_type, .. } = request;
        Ok(Self { group_id, member_id, protocol_type, member, version: client.version })
    }

    pub(crate) fn instance_id(&self) -> Option<&str> {
        self.member.instance_id.as_deref()
    }

    pub(crate) fn new_member_id(&self, uuid: Uuid) -> MemberId {
        let prefix = self.instance_id().unwrap_or(&self.member.client_id);
        format!("{prefix}-{uuid}").as_str().into()
    }

    /// Whether the client must first be told its id, so that its retries add no members (KIP-394).
    pub(crate) fn needs_id_first(&self) -> bool {
        self.version >= 4 && self.instance_id().is_none()
    }

    /// Whether the client can lead a generation that is already assigned (KIP-814).
    pub(super) fn can_skip_assignment(&self) -> bool {
        self.version >= 9
    }
}

fn size(request: &JoinGroupRequest, client: Client) -> usize {
    const PER_PROTOCOL: usize = 128;
    let metadata = request.protocols.iter().map(|it| PER_PROTOCOL + it.metadata.len());
    // Twice, because the member id repeats one of them.
    let texts = strings(request, client).map(|text| 2 * text.len());
    metadata.chain(texts).chain([request.member_id.len()]).sum()
}

fn strings<'a>(request: &'a JoinGroupRequest, client: Client<'a>) -> impl Iterator<Item = &'a str> {
    let instance_id = request.group_instance_id.as_deref().unwrap_or_default();
    let names = request.protocols.iter().map(|protocol| protocol.name.as_str());
    let (group_id, protocol_type) = (request.group_id.as_str(), request.protocol_type.as_str());
    [group_id, protocol_type, instance_id, client.id].into_iter().chain(names)
}

fn protocols(request: &JoinGroupRequest) -> Arc<[Protocol]> {
    let mut seen = HashSet::new();
    let distinct = request.protocols.iter().filter(|protocol| seen.insert(&protocol.name));
    distinct
        .map(|protocol| Protocol {
            name: protocol.name.as_str().into(),
            metadata: Bytes::copy_from_slice(&protocol.metadata),
        })
        .collect()
}
