//! What a classic group has to say about its offsets: who commits them, and which are in use.

use std::collections::HashSet;

use bytes::Buf;
use klamm_protocol::{ErrorCode, Timestamp};

use super::{ClassicGroup, ClassicState};
use crate::Caller;
use crate::consumer::CONSUMER;
use crate::effects::Effects;
use crate::offsets::TopicsInUse;

impl ClassicGroup {
    /// A member's commit also counts as a heartbeat.
    pub(crate) fn admit_commit(
        &self,
        caller: Caller,
        effects: &mut Effects,
    ) -> Result<(), ErrorCode> {
        if caller.generation < 0 && self.is_empty() {
            return Ok(());
        }
        let id = self.current_member(caller)?;
        if let ClassicState::CompletingRebalance { .. } = self.phase {
            return Err(ErrorCode::RebalanceInProgress);
        }
        self.restart_session(&id, effects);
        Ok(())
    }

    /// A producer need not say for which member it commits (KIP-447).
    pub(crate) fn admit_transactional_commit(&self, caller: Caller) -> Result<(), ErrorCode> {
        let anonymous = caller.member_id.is_empty() && caller.instance_id.is_none();
        if caller.generation < 0 && (anonymous || self.is_empty()) {
            return Ok(());
        }
        self.current_member(caller).map(drop)
    }

    /// The topics whose offsets cannot be deleted. Only consumers tell which those are.
    pub(crate) fn topics_in_use(&self) -> Result<TopicsInUse<'_>, ErrorCode> {
        if !self.is_empty() && *self.metadata.protocol_type != *CONSUMER {
            return Err(ErrorCode::NonEmptyGroup);
        }
        let mut topics = HashSet::new();
        for (_, member) in self.metadata.members.iter() {
            let subscription = self.metadata.subscription(member);
            if subscription.is_none_or(|bytes| read_topics(bytes, &mut topics).is_none()) {
                return Ok(TopicsInUse::All);
            }
        }
        Ok(TopicsInUse::Only(topics))
    }

    /// The topics whose offsets cannot expire.
    pub(crate) fn topics_retained(&self) -> TopicsInUse<'_> {
        match (&self.phase, self.topics_in_use()) {
            (ClassicState::Empty | ClassicState::Stable, Ok(topics)) => topics,
            _ => TopicsInUse::All,
        }
    }

    /// When the last member went, if there was one and none is left.
    pub(crate) fn empty_since(&self) -> Option<Timestamp> {
        self.metadata.since.filter(|_| self.is_empty())
    }

    /// Whether the group has no members, and none about to join.
    pub(crate) fn is_abandoned(&self) -> bool {
        self.is_empty() && self.pending.is_empty()
    }
}

/// Every version of a consumer's subscription opens with its version and its topics.
fn read_topics<'a>(mut subscription: &'a [u8], topics: &mut HashSet<&'a str>) -> Option<()> {
    subscription.try_get_i16().ok()?;
    for _ in 0..u32::try_from(subscription.try_get_i32().ok()?).ok()? {
        let length = usize::try_from(subscription.try_get_i16().ok()?).ok()?;
        topics.insert(str::from_utf8(subscription.split_off(..length)?).ok()?);
    }
    Some(())
}
