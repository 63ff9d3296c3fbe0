//! The changes to a consumer group, one for each type of record.

use klamm_protocol::{Timestamp, TopicName};

use super::member::Profile;
use crate::assignor::Assignment;
use crate::membership::{AssignmentEpoch, GroupEpoch, MemberProgress};
use crate::names::{MemberId, Text};

/// What one record says of a group. `None` is a tombstone.
#[derive(Debug, PartialEq)]
pub(crate) enum Change {
    Epoch(Option<GroupEpoch>),
    /// The tombstone of the list of topics that Kafka 4.0 kept, in place of their hash.
    TopicListGone,
    Profile(MemberId, Option<Box<Profile>>),
    AssignmentEpoch(Option<AssignmentEpoch>),
    Target(MemberId, Option<Assignment>),
    Progress(MemberId, Option<Box<MemberProgress>>),
    Regex(Text, Option<Matches>),
}

impl Change {
    pub(crate) fn is_tombstone(&self) -> bool {
        matches!(
            self,
            Self::Epoch(None)
                | Self::TopicListGone
                | Self::Profile(_, None)
                | Self::AssignmentEpoch(None)
                | Self::Target(_, None)
                | Self::Progress(_, None)
                | Self::Regex(_, None)
        )
    }
}

/// The topics that a regex matches.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Matches {
    /// Sorted.
    pub(crate) topics: Box<[TopicName]>,
    /// The version of the catalog that the topics are from.
    pub(crate) version: i64,
    pub(crate) at: Timestamp,
}
