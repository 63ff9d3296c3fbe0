//! A coordinator with one partition, and shorthand for the requests of its group "g".

use std::sync::Arc;
use std::time::Duration;

use bytes::{BufMut, Bytes};
use fastrand::Rng;
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, MaybeDone, maybe_done};
use kafka_protocol::protocol::StrBytes;
use klamm_config::BrokerConfig;
use klamm_coordinator::testing::{FakeLog, RuntimeClock};
pub(super) use klamm_protocol::ErrorCode::{self, *};
use klamm_protocol::messages::describe_groups_response::DescribedGroup;
use klamm_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use klamm_protocol::messages::leave_group_request::MemberIdentity;
use klamm_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use klamm_protocol::messages::{
    JoinGroupRequest, JoinGroupResponse, SyncGroupRequest, SyncGroupResponse,
};
use klamm_protocol::records::{Marker, TxnOutcome};
use klamm_protocol::{Offset, ProducerEpoch, ProducerId, TopicId, TopicPartition};
use tokio::task::coop::unconstrained;
use uuid::Uuid;

pub(super) use crate::{Caller, Commit, CommitKind, Isolation};
use crate::{Client, GroupCoordinator};

pub(super) const MILLISECOND: Duration = Duration::from_millis(1);
pub(super) const INITIAL_DELAY: Duration = Duration::from_secs(3);
pub(super) const SESSION: Duration = Duration::from_secs(10);
pub(super) const REBALANCE: Duration = Duration::from_secs(8);

pub(super) const PLAIN: CommitKind =
    CommitKind::Plain { retention: None, knows_member_epochs: true };
pub(super) const OUTSIDER: Caller =
    Caller { group_id: "g", member_id: "", instance_id: None, generation: -1 };

/// A request that has been made, and may be parked.
pub(super) struct Call<T>(MaybeDone<LocalBoxFuture<'static, T>>);

impl<T> Call<T> {
    pub(super) fn new(request: impl Future<Output = T> + 'static) -> Self {
        let mut call = Self(maybe_done(request.boxed_local()));
        call.is_parked();
        call
    }

    pub(super) fn is_parked(&mut self) -> bool {
        unconstrained(&mut self.0).now_or_never().is_none()
    }

    #[track_caller]
    pub(super) fn reply(mut self) -> T {
        assert!(!self.is_parked(), "the request is still parked");
        std::pin::Pin::new(&mut self.0).take_output().unwrap()
    }
}

/// The reply to a request that must not wait.
#[track_caller]
pub(super) fn now<T>(request: impl Future<Output = T>) -> T {
    unconstrained(request).now_or_never().expect("the request is parked")
}

/// Moves the paused clock, and fires the timers on the way.
pub(super) async fn pass(time: Duration) {
    tokio::time::sleep(time).await;
    tokio::task::yield_now().await;
}

pub(super) fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.to_owned())
}

pub(super) fn error(reply: &JoinGroupResponse) -> Option<ErrorCode> {
    ErrorCode::try_from_code(reply.error_code)
}

/// A consumer's subscription to one topic.
pub(super) fn subscription(topic: &str) -> Bytes {
    let mut bytes = vec![0, 3, 0, 0, 0, 1];
    bytes.put_i16(topic.len().try_into().unwrap());
    bytes.put_slice(topic.as_bytes());
    bytes.put_slice(b"and whatever later versions add");
    bytes.into()
}

pub(super) fn protocols(names: &[&str], topic: &str) -> Vec<JoinGroupRequestProtocol> {
    let protocol = JoinGroupRequestProtocol::default().with_metadata(subscription(topic));
    names.iter().map(|name| protocol.clone().with_name(text(name))).collect()
}

/// A consumer of topic "t" that has no member id yet.
pub(super) fn newcomer() -> JoinGroupRequest {
    JoinGroupRequest::default()
        .with_group_id(text("g").into())
        .with_session_timeout_ms(SESSION.as_millis().try_into().unwrap())
        .with_rebalance_timeout_ms(REBALANCE.as_millis().try_into().unwrap())
        .with_protocol_type(text("consumer"))
        .with_protocols(protocols(&["range"], "t"))
}

pub(super) fn instance(name: &str) -> JoinGroupRequest {
    newcomer().with_group_instance_id(Some(text(name)))
}

pub(super) fn returning(member: &JoinGroupResponse) -> JoinGroupRequest {
    newcomer().with_member_id(member.member_id.clone())
}

pub(super) fn caller(member: &JoinGroupResponse) -> Caller<'_> {
    Caller { member_id: &member.member_id, generation: member.generation_id, ..OUTSIDER }
}

/// A member's SyncGroup. A leader assigns each member its own id.
pub(super) fn sync_of(member: &JoinGroupResponse) -> SyncGroupRequest {
    let assignments = member.members.iter().map(|member| {
        SyncGroupRequestAssignment::default()
            .with_member_id(member.member_id.clone())
            .with_assignment(member.member_id.clone().into())
    });
    SyncGroupRequest::default()
        .with_group_id(text("g").into())
        .with_member_id(member.member_id.clone())
        .with_generation_id(member.generation_id)
        .with_assignments(assignments.collect())
}

/// A topic's id is the first letter of its name.
pub(super) fn at(topic: &str, offset: i64) -> Commit<'static> {
    let partition = TopicPartition::new(topic, 0);
    let topic_id = TopicId(Uuid::from_u128(topic.chars().next().unwrap().into()));
    Commit {
        partition,
        topic_id,
        offset: Offset(offset),
        leader_epoch: None,
        metadata: "",
        committed_at: None,
    }
}

pub(super) fn by(producer: i64) -> CommitKind {
    CommitKind::Transactional(ProducerId(producer), ProducerEpoch(0))
}

pub(super) struct Rig {
    pub(super) groups: Arc<GroupCoordinator>,
    pub(super) log: Arc<FakeLog>,
}

impl Rig {
    pub(super) fn new() -> Self {
        Self::with(|_| {})
    }

    pub(super) fn with(configure: impl FnOnce(&mut BrokerConfig)) -> Self {
        Self::on(FakeLog::empty(), configure)
    }

    pub(super) fn on(log: Arc<FakeLog>, configure: impl FnOnce(&mut BrokerConfig)) -> Self {
        let mut config = BrokerConfig::default();
        configure(&mut config);
        let groups = GroupCoordinator::new(
            &config,
            RuntimeClock::start(),
            <_>::default(),
            Rng::with_seed(1),
        );
        groups.set_partition_count(1);
        groups.lead(0, log.clone());
        Self { groups: Arc::new(groups), log }
    }

    pub(super) async fn loaded(self) -> Self {
        while self
            .groups
            .describe_group("g")
            .await
            .is_err_and(|it| it.code == CoordinatorLoadInProgress)
        {
            tokio::task::yield_now().await;
        }
        self
    }

    /// Loads the log again under a new leader epoch.
    pub(super) async fn fail_over(mut self) -> Self {
        self.log.end_epoch();
        self.log = self.log.successor();
        self.groups.lead(0, self.log.clone());
        self.loaded().await
    }

    /// Joins at the last version that needs no member id first.
    pub(super) fn join(&self, request: JoinGroupRequest) -> Call<JoinGroupResponse> {
        self.join_at(3, request)
    }

    pub(super) fn join_at(
        &self,
        version: i16,
        request: JoinGroupRequest,
    ) -> Call<JoinGroupResponse> {
        let (groups, client) = (self.groups.clone(), Client { id: "app", host: "/::1", version });
        Call::new(async move { groups.join(&request, client).await })
    }

    pub(super) fn sync(
        &self,
        sync: SyncGroupRequest,
    ) -> Call<Result<SyncGroupResponse, ErrorCode>> {
        let groups = self.groups.clone();
        Call::new(async move { groups.sync(&sync).await })
    }

    /// Forms the first generation, which the first member leads.
    pub(super) async fn joined<const N: usize>(
        &self,
        requests: [JoinGroupRequest; N],
    ) -> [JoinGroupResponse; N] {
        let calls = requests.map(|request| self.join(request));
        pass(if N == 1 { INITIAL_DELAY } else { 2 * INITIAL_DELAY }).await;
        calls.map(Call::reply)
    }

    pub(super) async fn stable<const N: usize>(
        &self,
        requests: [JoinGroupRequest; N],
    ) -> [JoinGroupResponse; N] {
        let members = self.joined(requests).await;
        for member in &members {
            self.sync(sync_of(member)).reply().unwrap();
        }
        members
    }

    pub(super) fn heartbeat(&self, member: &JoinGroupResponse) -> Result<(), ErrorCode> {
        now(self.groups.heartbeat(caller(member)))
    }

    pub(super) fn leave(&self, member_id: &str, instance: Option<&str>) -> Result<(), ErrorCode> {
        let leaver = MemberIdentity::default()
            .with_member_id(text(member_id))
            .with_group_instance_id(instance.map(text));
        now(self.groups.leave("g", &[leaver]))?[0]
    }

    pub(super) fn describe(&self) -> Result<DescribedGroup, ErrorCode> {
        now(self.groups.describe_group("g")).map_err(|error| error.code)
    }

    /// The group's state and size, such as "Stable 2", or "Dead".
    pub(super) fn state(&self) -> String {
        match self.describe() {
            Ok(group) => format!("{} {}", group.group_state, group.members.len()),
            Err(GroupIdNotFound) => "Dead".into(),
            Err(code) => panic!("describing failed: {code}"),
        }
    }

    pub(super) fn commit(
        &self,
        caller: Caller,
        kind: CommitKind,
        commit: Commit,
    ) -> Result<(), ErrorCode> {
        now(self.groups.commit_offsets(caller, kind, &[commit], || Ok(())))[0]
    }

    pub(super) fn end_transaction(
        &self,
        producer: i64,
        outcome: TxnOutcome,
    ) -> Result<(), ErrorCode> {
        let marker = Marker { outcome, coordinator_epoch: 0 };
        now(self.groups.write_marker(0, ProducerId(producer), ProducerEpoch(0), marker, &|| Ok(())))
    }

    pub(super) fn fetch(
        &self,
        topic: &str,
        isolation: Isolation,
    ) -> Result<Option<i64>, ErrorCode> {
        let partitions = [TopicPartition::new(topic, 0)];
        let fetched =
            now(self.groups.fetch_offsets("g", None, Some(&partitions), isolation))?.remove(0);
        Ok(fetched.offset?.map(|committed| committed.offset.0))
    }

    pub(super) fn offset(&self, topic: &str) -> Option<i64> {
        self.fetch(topic, Isolation::LastCommitted).unwrap()
    }

    /// Deletes the topic that [`at`] commits for.
    pub(super) fn delete_topic(&self, topic: &str) {
        self.groups.topics_deleted(&[(topic.into(), at(topic, 0).topic_id)]);
    }

    pub(super) fn delete_offset(&self, topic: &str) -> Result<(), ErrorCode> {
        now(self.groups.delete_offsets("g", &[TopicPartition::new(topic, 0)]))?[0]
    }
}
