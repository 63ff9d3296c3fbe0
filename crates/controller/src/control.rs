//! Stands for election, and while elected writes what each image still needs.
//!
//! While a Kafka broker is registered the controller is Kafka's, so Klamm does not stand, and yields.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use klamm_config::BrokerConfig;
use klamm_metadata::{Cluster, ClusterImage, MetadataError, Phase, Term, WriteOutcome};
use klamm_protocol::{BrokerId, TopicName};
use klamm_store::StoreError;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::{error, info, warn};

use crate::decide::leadership::ElectionRisk;
use crate::decide::plan::{PartitionsToCheck, PendingWrites, plan};
use crate::decide::purpose::Purpose;
use crate::takeover::take_over_as_controller;

/// After a failure that no change in the image explains.
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// `leader.imbalance.check.interval.seconds` may be too large to add to an instant.
const LONGEST_INTERVAL: Duration = Duration::from_secs(365 * 24 * 3600);

/// Takes part in the control of the cluster until its store is closed.
pub async fn run(cluster: Cluster, id: BrokerId, config: Arc<BrokerConfig>) {
    loop {
        match win_and_serve(&cluster, id, &config).await {
            Err(MetadataError::Store(StoreError::Closed)) => return,
            Err(MetadataError::ControllerMoved) => info!("Broker {id} is no longer the controller"),
            Err(fault) => {
                error!("Broker {id} cannot stand for controller: {fault}");
                sleep(RETRY_PAUSE).await;
            }
        }
    }
}

async fn win_and_serve(
    cluster: &Cluster,
    id: BrokerId,
    config: &BrokerConfig,
) -> Result<Infallible, MetadataError> {
    let term = win(cluster, id).await?;
    let mut controller = Controller {
        cluster,
        id,
        term,
        settings: cluster.image().configure(config, Some(id)),
        seen: None,
        unfinished: BTreeSet::new(),
        next_rebalance: Instant::now()
            + config.leader_imbalance_check_interval.min(LONGEST_INTERVAL),
        is_stuck: false,
    };
    loop {
        match controller.step().await {
            Ok(()) => {}
            // The term goes on, for no other broker can take `/controller`.
            Err(MetadataError::Store(fault)) if fault != StoreError::Closed => {
                error!("The controller cannot write: {fault}");
                controller.seen = None;
                sleep(RETRY_PAUSE).await;
            }
            Err(fault) => return Err(fault),
        }
    }
}

async fn win(cluster: &Cluster, id: BrokerId) -> Result<Term, MetadataError> {
    loop {
        let may_stand =
            |image: &ClusterImage| image.term().is_none() && image.phase() != Phase::Guest;
        let before = cluster.wait_for(may_stand).await;
        if !before.is_controller_vacant() {
            cluster.delete_stale_controller_znode().await?;
        } else if let Some(term) = cluster.try_become_controller(id).await? {
            return Ok(term);
        }
        if Arc::ptr_eq(&before, &cluster.image()) {
            timeout(RETRY_PAUSE, change_from(cluster, &before)).await.ok();
        }
    }
}

async fn change_from(cluster: &Cluster, image: &ClusterImage) {
    cluster.wait_for(|latest| !std::ptr::eq(latest, image)).await;
}

struct Controller<'a> {
    cluster: &'a Cluster,
    id: BrokerId,
    term: Term,
    settings: BrokerConfig,
    /// The image last planned from. Only its `unfinished` topics may still need writes.
    seen: Option<Arc<ClusterImage>>,
    unfinished: BTreeSet<TopicName>,
    next_rebalance: Instant,
    /// A write keeps being refused, and that has been reported.
    is_stuck: bool,
}

impl Controller<'_> {
    async fn step(&mut self) -> Result<(), MetadataError> {
        let image = self.cluster.image();
        if image.term() != Some(self.term) {
            return Err(MetadataError::ControllerMoved);
        }
        let must_yield = image.phase() == Phase::Guest;
        if image.awaits_takeover() {
            self.seen = None;
            return match take_over_as_controller(self.cluster, self.term).await {
                // A takeover that cannot end must not block the way back to Kafka.
                Err(MetadataError::Store(fault)) if must_yield && fault != StoreError::Closed => {
                    error!("The controller cannot take the cluster over: {fault}");
                    self.yield_to_kafka().await
                }
                outcome => outcome,
            };
        }
        let plan = self.plan(&image);
        self.seen = Some(Arc::clone(&image));
        self.unfinished.clear();
        if plan.changes.is_empty() && plan.admissions.is_empty() {
            if must_yield {
                return self.yield_to_kafka().await;
            }
            timeout_at(self.next_rebalance, change_from(self.cluster, &image)).await.ok();
            return Ok(());
        }
        let refusal = self.carry_out(plan).await?;
        // The next plan must see these writes, or it would make them again.
        let latest = self.cluster.sync().await?;
        if refusal.is_none() {
            self.is_stuck = false;
            if must_yield {
                return self.yield_to_kafka().await;
            }
        }
        if Arc::ptr_eq(&latest, &image) {
            if let Some(refusal) = refusal.filter(|_| !self.is_stuck) {
                warn!("The controller keeps trying a write that the store refuses: {refusal:?}");
                self.is_stuck = true;
            }
            timeout(RETRY_PAUSE, change_from(self.cluster, &image)).await.ok();
        }
        Ok(())
    }

    /// Kafka's controller trusts every ISR that it finds. So this comes after the writes of a plan
    /// that has seen Kafka's broker, which take that broker's former self out of them.
    async fn yield_to_kafka(&self) -> Result<(), MetadataError> {
        info!("A Kafka broker has registered, so broker {} leaves control to Kafka", self.id);
        let has_resigned = self.cluster.resign(self.term).await?;
        if has_resigned { Err(MetadataError::ControllerMoved) } else { Ok(()) }
    }

    fn plan(&mut self, image: &ClusterImage) -> PendingWrites {
        let seen = self.seen.as_deref();
        let older = seen.filter(|older| !image.broker_config_changed_since(older, self.id));
        if older.is_none() {
            self.settings = image.configure(&self.settings, Some(self.id));
        }
        let mut scope = match older.filter(|older| !image.brokers_changed_since(older)) {
            Some(older) => PartitionsToCheck::Since { older, unfinished: &self.unfinished },
            None => PartitionsToCheck::All,
        };
        if Instant::now() >= self.next_rebalance {
            let interval = self.settings.leader_imbalance_check_interval.min(LONGEST_INTERVAL);
            self.next_rebalance = Instant::now() + interval;
            if self.settings.auto_leader_rebalance_enable {
                scope = PartitionsToCheck::Rebalance;
            }
        }
        plan(image, &self.settings, scope, || self.cluster.new_topic_id())
    }

    /// Returns one of the refusals, if there were any.
    async fn carry_out(
        &mut self,
        plan: PendingWrites,
    ) -> Result<Option<WriteOutcome>, MetadataError> {
        let mut outcomes = self.cluster.commit_as_controller(self.term, &plan.changes).await?;
        let mut risky = BTreeMap::<ElectionRisk, Vec<String>>::new();
        let mut may_admit = true;
        for (purpose, outcome) in plan.purposes.into_iter().zip(&outcomes) {
            match (purpose, *outcome == WriteOutcome::Applied) {
                (Purpose::Election(partition, leader, risk), true) => {
                    risky.entry(risk).or_default().push(format!("{partition} (broker {leader})"));
                }
                (Purpose::Election(partition, ..), false) => {
                    self.unfinished.insert(partition.topic);
                    may_admit = false;
                }
                (Purpose::Repair(topic), false) => {
                    self.unfinished.insert(topic);
                    may_admit = false;
                }
                (Purpose::Reassignment(topic), _) => drop(self.unfinished.insert(topic)),
                (Purpose::AddedPartitions(topic), true) => warn!(
                    "Removed the partitions that a tool added to {topic}: with more partitions, \
                     groups and transactional ids would lose their state"
                ),
                (Purpose::MoreReplicas(topic, partitions), true) => {
                    info!("Adding replicas to partitions {partitions:?} of {topic}");
                }
                (Purpose::MinIsr(topic, Some(min_isr)), true) => {
                    info!("Raised min.insync.replicas of {topic} to {min_isr}");
                }
                (Purpose::MinIsr(topic, None), true) => {
                    info!(
                        "{topic} now follows the min.insync.replicas that is set for the brokers"
                    );
                }
                (Purpose::Repair(_) | Purpose::Housekeeping, _)
                | (
                    Purpose::AddedPartitions(_) | Purpose::MoreReplicas(..) | Purpose::MinIsr(..),
                    false,
                ) => {}
            }
        }
        risky.iter().for_each(|(risk, partitions)| report(*risk, &partitions.join(", ")));
        if may_admit {
            outcomes.extend(self.cluster.commit_as_controller(self.term, &plan.admissions).await?);
        }
        Ok(outcomes.into_iter().find(|outcome| *outcome != WriteOutcome::Applied))
    }
}

fn report(risk: ElectionRisk, partitions: &str) {
    match risk {
        ElectionRisk::LongestLog => warn!(
            "Every replica in sync stopped uncleanly, so the one with the longest log leads {partitions}"
        ),
        ElectionRisk::Unclean => {
            warn!("Unclean election, which may lose acknowledged records, of {partitions}");
        }
    }
}
