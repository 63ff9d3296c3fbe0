//! Membership of a classic group: join, sync, heartbeat and leave.

use std::collections::BTreeSet;
use std::time::Duration;

use kafka_protocol::protocol::StrBytes;
use klamm_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use klamm_protocol::messages::leave_group_request::MemberIdentity;
use klamm_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use klamm_protocol::messages::{
    HeartbeatRequest, JoinGroupRequest, JoinGroupResponse, LeaveGroupRequest, SyncGroupRequest,
};
use klamm_protocol::{ErrorCode, TopicPartition};

use super::assignor::Assignor;
use super::embedded::{read_assignment, read_subscription, write_assignment, write_subscription};
use super::subscription::{SubscribedTopics, Subscription};
use crate::client::{millis, wire};
use crate::groups::{Positions, commit_request};
use crate::retry::Retries;
use crate::{Address, Client, Error, Result};

const PROTOCOL_TYPE: &str = "consumer";

#[derive(Clone)]
pub struct GroupOptions {
    pub id: String,
    pub subscription: Subscription,
    /// `None` never commits.
    pub commit_interval: Option<Duration>,
    pub heartbeat_interval: Duration,
    pub session_timeout: Duration,
    pub rebalance_timeout: Duration,
    pub metadata_max_age: Duration,
}

#[derive(Clone)]
pub(super) struct Member {
    pub(super) client: Client,
    pub(super) options: GroupOptions,
    id: StrBytes,
    generation: i32,
}

/// Whether the member has to join again, rather than give up.
pub(super) fn requires_rejoin(error: &Error) -> bool {
    use ErrorCode::{IllegalGeneration, MemberIdRequired, RebalanceInProgress, UnknownMemberId};
    matches!(
        error.code(),
        Some(IllegalGeneration | MemberIdRequired | RebalanceInProgress | UnknownMemberId)
    )
}

impl Member {
    pub(super) fn new(client: Client, options: GroupOptions) -> Self {
        Self { client, options, id: StrBytes::new(), generation: -1 }
    }

    /// Goes through a rebalance, and returns this member's share.
    pub(super) async fn join(&mut self) -> Result<(BTreeSet<TopicPartition>, SubscribedTopics)> {
        let mut retries = Retries::new(self.client.patience);
        loop {
            let error = match self.try_join().await {
                Err(error) if error.is_retriable() || requires_rejoin(&error) => error,
                result => return result,
            };
            if error.code() == Some(ErrorCode::UnknownMemberId) {
                self.id = StrBytes::new();
            }
            if !retries.pause().await {
                return Err(error);
            }
        }
    }

    async fn try_join(&mut self) -> Result<(BTreeSet<TopicPartition>, SubscribedTopics)> {
        let (client, subscription) = (self.client.clone(), self.options.subscription.clone());
        let mut subscribed =
            SubscribedTopics::read(&client, subscription.clone(), BTreeSet::new()).await?;
        let coordinator = client.coordinator(&self.options.id).await?;
        let (request, wait) = (self.join_request(&subscribed)?, self.options.rebalance_timeout);
        let mut joined = client.send_and_wait(&coordinator, &request, wait).await?;
        if !joined.member_id.is_empty() {
            self.id = joined.member_id.clone();
        }
        Error::check(joined.error_code)?;
        self.generation = joined.generation_id;

        let mut shares = Vec::new();
        if joined.leader == self.id {
            let topics =
                joined.members.iter().flat_map(|it| read_subscription(&it.metadata)).collect();
            subscribed = SubscribedTopics::read(&client, subscription, topics).await?;
            shares = Self::assign(&mut joined, &subscribed)?;
        }
        let request = SyncGroupRequest::default()
            .with_group_id(wire(&self.options.id))
            .with_generation_id(self.generation)
            .with_member_id(self.id.clone())
            .with_protocol_type(Some(PROTOCOL_TYPE.into()))
            .with_protocol_name(joined.protocol_name)
            .with_assignments(shares);
        let synced = client.send_and_wait(&coordinator, &request, wait).await?;
        Error::check(synced.error_code)?;
        Ok((read_assignment(&synced.assignment), subscribed))
    }

    fn join_request(&self, subscribed: &SubscribedTopics) -> Result<JoinGroupRequest> {
        let metadata = write_subscription(&subscribed.own_topics())?;
        let protocols = Assignor::ALL.map(|assignor| {
            JoinGroupRequestProtocol::default()
                .with_name(assignor.name().into())
                .with_metadata(metadata.clone())
        });
        Ok(JoinGroupRequest::default()
            .with_group_id(wire(&self.options.id))
            .with_session_timeout_ms(millis(self.options.session_timeout))
            .with_rebalance_timeout_ms(millis(self.options.rebalance_timeout))
            .with_member_id(self.id.clone())
            .with_protocol_type(PROTOCOL_TYPE.into())
            .with_protocols(protocols.into()))
    }

    fn assign(
        joined: &mut JoinGroupResponse,
        subscribed: &SubscribedTopics,
    ) -> Result<Vec<SyncGroupRequestAssignment>> {
        let chosen = joined.protocol_name.as_deref();
        let assignor = Assignor::ALL.into_iter().find(|it| chosen == Some(it.name()));
        let assignor = assignor.ok_or(ErrorCode::InconsistentGroupProtocol)?;
        // Static members come first, so that each keeps its share through a restart.
        joined.members.sort_by_key(|it| {
            (it.group_instance_id.is_none(), it.group_instance_id.clone(), it.member_id.clone())
        });
        let wishes: Vec<_> =
            joined.members.iter().map(|it| read_subscription(&it.metadata)).collect();
        let shares =
            joined.members.iter().zip(assignor.assign(&wishes, &subscribed.partition_counts));
        let shares = shares.map(|(member, share)| {
            let entry =
                SyncGroupRequestAssignment::default().with_member_id(member.member_id.clone());
            Ok(entry.with_assignment(write_assignment(share)?))
        });
        shares.collect()
    }

    /// Returns what ended the generation.
    pub(super) async fn heartbeats(&self) -> Error {
        let request = HeartbeatRequest::default()
            .with_group_id(wire(&self.options.id))
            .with_generation_id(self.generation)
            .with_member_id(self.id.clone());
        let mut coordinator = None;
        loop {
            tokio::time::sleep(self.options.heartbeat_interval).await;
            match self.heartbeat(coordinator.take(), &request).await {
                Ok(address) => coordinator = Some(address),
                Err(error) if error.is_retriable() => {}
                Err(error) => return error,
            }
        }
    }

    async fn heartbeat(
        &self,
        known: Option<Address>,
        request: &HeartbeatRequest,
    ) -> Result<Address> {
        let coordinator = match known {
            Some(coordinator) => coordinator,
            None => self.client.coordinator(&self.options.id).await?,
        };
        Error::check(self.client.send(&coordinator, request).await?.error_code)?;
        Ok(coordinator)
    }

    pub(super) async fn commit(&self, positions: &Positions, patience: Duration) -> Result<()> {
        if positions.is_empty() || self.options.commit_interval.is_none() {
            return Ok(());
        }
        let request = commit_request(&self.options.id, positions)
            .with_member_id(self.id.clone())
            .with_generation_id_or_member_epoch(self.generation);
        self.client.with_patience(patience).send_commit(&request).await
    }

    /// Makes one attempt. If it fails, the member's session runs out instead.
    pub(super) async fn leave(&self) -> Result<()> {
        if self.id.is_empty() {
            return Ok(());
        }
        let request = LeaveGroupRequest::default()
            .with_group_id(wire(&self.options.id))
            .with_members(vec![MemberIdentity::default().with_member_id(self.id.clone())]);
        let coordinator = self.client.coordinator(&self.options.id).await?;
        Error::check(self.client.send(&coordinator, &request).await?.error_code)
    }
}
