//! Copies partitions from their leaders: one task, one connection and one session for each leader.

mod backoff;
mod plan;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::{ApiVersionsRequest, FetchRequest, FetchResponse};
use klamm_connection::{Peer, PeerError};
use klamm_protocol::{BrokerId, ErrorCode, Incarnation, LeaderEpoch, Offset, TopicId};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::ReplicaError;
use crate::host::Host;
use crate::replica::{Progress, Replica};
use backoff::Backoff;
use plan::{Key, Plan};

/// The first version in which a follower names its incarnation.
const FETCH_VERSION: i16 = 15;

/// The partitions of one leader that this broker follows from now on, or no longer does.
pub(crate) type Changes = Vec<(Key, Option<(Arc<Replica>, LeaderEpoch)>)>;

/// The fetchers of one incarnation. Dropping them ends their tasks.
pub(crate) struct Fetchers {
    host: Arc<Host>,
    incarnation: Incarnation,
    by_leader: BTreeMap<BrokerId, mpsc::UnboundedSender<Changes>>,
    tasks: JoinSet<()>,
}

impl Fetchers {
    pub(crate) fn new(host: Arc<Host>, incarnation: Incarnation) -> Self {
        Self { host, incarnation, by_leader: BTreeMap::new(), tasks: JoinSet::new() }
    }

    pub(crate) fn update(&mut self, leader: BrokerId, changes: Changes) {
        let fetcher = self.by_leader.entry(leader).or_insert_with(|| {
            let (sender, changes) = mpsc::unbounded_channel();
            let plan = Plan::new(self.host.id, self.incarnation);
            self.tasks.spawn(Fetcher { host: self.host.clone(), leader, changes, plan }.run());
            sender
        });
        // The task runs for as long as `self.tasks` holds it.
        let _ = fetcher.send(changes);
    }
}

struct Fetcher {
    host: Arc<Host>,
    leader: BrokerId,
    changes: mpsc::UnboundedReceiver<Changes>,
    plan: Plan,
}

impl Fetcher {
    async fn run(mut self) {
        let mut backoff = Backoff::default();
        loop {
            while self.plan.is_empty() {
                let Some(changes) = self.changes.recv().await else { return };
                self.plan.change(changes);
            }
            let Err(error) = self.follow(&mut backoff).await else { continue };
            let longest = self.host.config().replica_fetch_backoff;
            let retry = backoff.fail(longest);
            if retry.is_lasting {
                tracing::warn!("Cannot fetch from broker {}: {error}. Still trying", self.leader);
            }
            tokio::select! {
                biased;
                Some(changes) = self.changes.recv() => self.plan.change(changes),
                () = sleep(retry.after) => {}
            }
        }
    }

    /// Fetches over one connection, until there is nothing left to follow.
    async fn follow(&mut self, backoff: &mut Backoff) -> Result<(), PeerError> {
        self.plan.forget_session();
        let mut peer = self.host.connect(self.leader).await?;
        while !self.plan.is_empty() {
            let config = self.host.config();
            let request = self.plan.request(&config, Instant::now());
            if request.topics.is_empty() && !self.plan.has_session() {
                let wait = Duration::from_millis(request.max_wait_ms.unsigned_abs().into());
                if let Ok(Some(changes)) = timeout(wait, self.changes.recv()).await {
                    self.plan.change(changes);
                }
                continue;
            }
            let limit = config.replica_socket_timeout + config.replica_fetch_wait_max;
            let exchange = timeout(limit, self.exchange(&mut peer, &request));
            let response = exchange.await.map_err(|_| PeerError::TimedOut)??;
            *backoff = Backoff::default();
            self.take_in(response, config.replica_fetch_backoff).await;
        }
        Ok(())
    }

    /// A leader stops waiting for records when another request is behind the fetch. So a change
    /// takes effect after one round trip, not after `replica.fetch.wait.max.ms`.
    async fn exchange(
        &mut self,
        peer: &mut Peer,
        request: &FetchRequest,
    ) -> Result<FetchResponse, PeerError> {
        peer.send(request, FETCH_VERSION).await?;
        tokio::select! {
            biased;
            Some(changes) = self.changes.recv() => self.plan.change(changes),
            response = peer.receive::<FetchRequest>(FETCH_VERSION) => return response,
        }
        while let Ok(changes) = self.changes.try_recv() {
            self.plan.change(changes);
        }
        peer.send(&ApiVersionsRequest::default(), 0).await?;
        let response = peer.receive::<FetchRequest>(FETCH_VERSION).await?;
        peer.receive::<ApiVersionsRequest>(0).await?;
        Ok(response)
    }

    async fn take_in(&mut self, response: FetchResponse, longest_backoff: Duration) {
        if response.error_code != 0 {
            return self.plan.forget_session();
        }
        self.plan.continue_session(response.session_id);
        for topic in response.responses {
            for data in topic.partitions {
                let key = (TopicId(topic.topic_id), data.partition_index);
                let Some((replica, epoch)) = self.plan.asked_for(key) else { continue };
                let error = match copy(&replica, epoch, data).await {
                    Ok(progress) => {
                        self.plan.succeeded(key, progress);
                        continue;
                    }
                    Err(error) => error,
                };
                if self.plan.failed(key, longest_backoff, Instant::now()) {
                    let (partition, leader) = (replica.partition(), self.leader);
                    tracing::warn!(
                        "Cannot copy {partition} from broker {leader}: {error}. Still trying"
                    );
                }
            }
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum CopyError {
    #[error("it answers {0:?}")]
    Leader(ErrorCode),
    #[error("its next batch is cut short, or is of a later leader epoch than the partition's")]
    Unusable,
    #[error(transparent)]
    Replica(#[from] ReplicaError),
}

/// Applies what the leader of `epoch` says of one partition.
async fn copy(
    replica: &Arc<Replica>,
    epoch: LeaderEpoch,
    data: PartitionData,
) -> Result<Progress, CopyError> {
    let leader_start = Offset(data.log_start_offset);
    let diverging = LeaderEpoch::from_wire(data.diverging_epoch.epoch);
    match (ErrorCode::try_from_code(data.error_code), diverging) {
        (Some(ErrorCode::OffsetOutOfRange), _) if leader_start >= Offset(0) => {
            replica.restart_at(epoch, leader_start).await?;
        }
        (Some(error), _) => return Err(CopyError::Leader(error)),
        (None, Some(shared_epoch)) => {
            let leader_end = Offset(data.diverging_epoch.end_offset);
            replica.truncate_to_leader(epoch, shared_epoch, leader_end).await?;
        }
        (None, None) => {
            let records = data.records.unwrap_or_default();
            let high_watermark = Offset(data.high_watermark);
            let progress =
                replica.append_copy(epoch, &records, high_watermark, leader_start).await?;
            // The leader would send the same records again at once.
            let is_stuck = progress == Progress::None && !records.is_empty();
            return if is_stuck { Err(CopyError::Unusable) } else { Ok(progress) };
        }
    }
    Ok(Progress::Moved)
}
