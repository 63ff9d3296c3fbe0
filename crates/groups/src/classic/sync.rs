//! The sync phase: the leader's assignment is stored, and each member collects its part.

use std::collections::HashMap;
use std::mem;

use bytes::Bytes;
use klamm_coordinator::Parked;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::{SyncGroupRequest, SyncGroupResponse};

use super::{ClassicGroup, ClassicState, GroupMetadata};
use crate::Caller;
use crate::effects::Effects;
use crate::names::{MemberId, Text};

impl ClassicGroup {
    pub(crate) fn sync(
        &mut self,
        sync: &SyncGroupRequest,
        request: Parked<SyncGroupResponse>,
        effects: &mut Effects,
    ) {
        let id = match self.check_sync(sync) {
            Ok(id) => id,
            Err(code) => return effects.reply(request, Err(code)),
        };
        if self.unsynced.remove(&id) && self.unsynced.is_empty() {
            effects.cancel(&self.rebalance_timer());
        }
        match &mut self.phase {
            ClassicState::Empty | ClassicState::PreparingRebalance { .. } => {
                effects.reply(request, Err(ErrorCode::RebalanceInProgress));
            }
            ClassicState::CompletingRebalance { waiting } => {
                if let Some(earlier) = waiting.insert(id.clone(), request) {
                    effects.reply(earlier, Err(ErrorCode::RebalanceInProgress));
                }
                if self.metadata.is_leader(&id) {
                    self.assign(sync, effects);
                }
            }
            ClassicState::Stable => effects.reply(request, Ok(self.metadata.assignment(&id))),
        }
    }

    fn check_sync(&self, sync: &SyncGroupRequest) -> Result<MemberId, ErrorCode> {
        let id = self.current_member(Caller::from(sync))?;
        let differ = |sent: Option<&str>, own| sent.zip(own).is_some_and(|(sent, own)| sent != own);
        if differ(sync.protocol_type.as_deref(), Some(&*self.metadata.protocol_type))
            || differ(sync.protocol_name.as_deref(), self.metadata.protocol.as_deref())
        {
            return Err(ErrorCode::InconsistentGroupProtocol);
        }
        Ok(id)
    }

    /// A member that the leader leaves out gets an empty assignment.
    fn assign(&mut self, sync: &SyncGroupRequest, effects: &mut Effects) {
        let ClassicState::CompletingRebalance { waiting } = &mut self.phase else { return };
        let parts: HashMap<&str, &[u8]> =
            sync.assignments.iter().map(|part| (&*part.member_id, &*part.assignment)).collect();
        let mut metadata = self.metadata.clone();
        metadata.members.assign(|id| Bytes::copy_from_slice(parts.get(id).unwrap_or(&&[][..])));
        for (id, request) in mem::take(waiting) {
            effects.reply(request, Ok(metadata.assignment(&id)));
            self.restart_session(&id, effects);
        }
        self.store(metadata, effects);
    }

    /// A member that heartbeats but never syncs would keep its part of the work undone.
    pub(super) fn remove_unsynced(&mut self, effects: &mut Effects) {
        let Some(first) = self.unsynced.iter().min() else { return };
        let reason = format!("{} did not sync in time", self.who(first));
        for id in mem::take(&mut self.unsynced) {
            self.remove(&id, effects);
        }
        self.rebalance(&reason, effects);
    }
}

impl GroupMetadata {
    fn assignment(&self, id: &str) -> SyncGroupResponse {
        let assignment = self.members.get(id).map(|member| member.assignment.clone());
        SyncGroupResponse::default()
            .with_protocol_type(Some(self.protocol_type.to_wire()))
            .with_protocol_name(self.protocol.as_ref().map(Text::to_wire))
            .with_assignment(assignment.unwrap_or_default())
    }
}
