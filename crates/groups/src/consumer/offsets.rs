//! What a consumer group has to say about its offsets: who commits them, and which are in use.

use klamm_protocol::ErrorCode;

use super::ConsumerGroup;
use super::member::Member;
use crate::assignor::Partition;
use crate::offsets::TopicsInUse;
use crate::{Caller, Commit, CommitKind};

impl ConsumerGroup {
    /// A member's epoch may move while its commit is on the way. The commit stands if the member
    /// has held each of the partitions since the epoch that it names (KIP-1251).
    pub(crate) fn admit_commit(
        &self,
        caller: Caller,
        kind: CommitKind,
        commits: &[Commit],
    ) -> Result<(), ErrorCode> {
        let is_transactional = matches!(kind, CommitKind::Transactional(..));
        let anonymous = caller.member_id.is_empty() && caller.instance_id.is_none();
        if caller.generation < 0 && (self.is_empty() || (is_transactional && anonymous)) {
            return Ok(());
        }
        let member = self.members.get(caller.member_id).ok_or(ErrorCode::UnknownMemberId)?;
        if matches!(kind, CommitKind::Plain { knows_member_epochs: false, .. })
            && member.profile.classic.is_none()
        {
            return Err(ErrorCode::UnsupportedVersion);
        }
        let progress = &member.progress;
        let was_held = |commit: &Commit| {
            let partition = Partition { topic: commit.topic_id, index: commit.partition.partition };
            let given = progress.assigned.get(&partition).or(progress.revoking.get(&partition));
            given.is_some_and(|&given| given <= caller.generation)
        };
        let epoch = caller.generation;
        if epoch == progress.epoch || (epoch < progress.epoch && commits.iter().all(was_held)) {
            Ok(())
        } else {
            Err(stale(member))
        }
    }

    pub(crate) fn admit_fetch(&self, member_id: &str, epoch: i32) -> Result<(), ErrorCode> {
        let member = self.members.get(member_id).ok_or(ErrorCode::UnknownMemberId)?;
        if epoch == member.progress.epoch { Ok(()) } else { Err(stale(member)) }
    }

    pub(crate) fn topics_in_use(&self) -> TopicsInUse<'_> {
        TopicsInUse::Only(self.subscribed_topics().map(|name| &**name).collect())
    }
}

fn stale(member: &Member) -> ErrorCode {
    match member.profile.classic {
        Some(_) => ErrorCode::IllegalGeneration,
        None => ErrorCode::StaleMemberEpoch,
    }
}
