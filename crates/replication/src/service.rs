//! Starts replication on a broker, and stops it so that the next start finds nothing to recover.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_blocking::blocking;
use klamm_log::{LogDirs, LogError};
use klamm_metadata::{ClusterImage, LastRun, Membership};
use klamm_node::{Node, Task};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout};

use crate::disk::checkpoints::Checkpoints;
use crate::disk::cleaner::Cleaner;
use crate::disk::directories::Directories;
use crate::disk::load::load;
use crate::disk::monitor::Monitor;
use crate::disk::moves::Moves;
use crate::disk::{syncer, worker};
use crate::effects;
use crate::fetch::service::FetchService;
use crate::heal::healer::Healer;
use crate::index::ReplicaIndex;
use crate::offsets::OffsetFinder;
use crate::produce::Validator;
use crate::reconcile::reconciler::{Observer, Phase, Reconciler};
use crate::replica::ReplicaContext;
use crate::replicas::Replicas;
use crate::statistics::IsrChanges;
use crate::upkeep::Upkeep;

/// How long a stopping broker waits for the controller to move its leadership.
const HAND_OVER_TIMEOUT: Duration = Duration::from_secs(15);
/// How long it waits to tell the store that it has gone. Otherwise its session times out.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);

/// A broker's logs, opened and recovered. No replica has a role yet.
pub struct RecoveredLogs {
    node: Arc<Node>,
    replicas: Arc<Replicas>,
    last_run: LastRun,
    /// The directories' workers and syncers, and the task of the partitions' effects.
    workers: Vec<Task>,
}

impl RecoveredLogs {
    pub async fn load(node: Arc<Node>, log_dirs: Arc<LogDirs>) -> Result<Self, LogError> {
        let directories = Arc::new(Directories::new(log_dirs.clone()));
        let (mut queues, mut syncers, mut workers) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        for dir in directories.ids() {
            let path = log_dirs.path(dir).display();
            let (queue, arrivals) = mpsc::unbounded_channel();
            workers.push(
                node.supervisor.spawn(format!("disk worker of {path}"), worker::run(arrivals)),
            );
            queues.insert(dir, queue);
            let (queue, requests) = mpsc::unbounded_channel();
            let sync = syncer::run(dir, directories.clone(), node.supervisor.clone(), requests);
            workers.push(node.supervisor.spawn(format!("syncer of {path}"), sync));
            syncers.insert(dir, queue);
        }
        let (jobs, queued_jobs) = mpsc::unbounded_channel();
        let isr_changes = Arc::<IsrChanges>::default();
        let run_effects = effects::run(queued_jobs, isr_changes.clone());
        workers.push(node.supervisor.spawn("partition effects", run_effects));
        let index = Arc::new(ReplicaIndex::new(Arc::new(ReplicaContext {
            node: node.clone(),
            directories: directories.clone(),
            workers: queues,
            syncers,
            jobs,
            started: Instant::now(),
        })));
        let loading = (node.clone(), log_dirs.clone(), index.clone());
        let last_run = blocking(move || load(&loading.0, &loading.1, &loading.2)).await?;
        let replicas = Arc::new(Replicas {
            fetches: Arc::new(FetchService::new(node.clone(), index.clone(), directories.clone())),
            checkpoints: Arc::new(Checkpoints::new(index.clone(), directories.clone())),
            moves: Arc::new(Moves::new(index.clone(), directories.clone())),
            validator: Validator::new(),
            offsets: OffsetFinder::new(),
            index,
            directories,
            isr_changes,
        });
        Ok(Self { node, replicas, last_run, workers })
    }

    pub fn replicas(&self) -> &Arc<Replicas> {
        &self.replicas
    }

    pub fn last_run(&self) -> LastRun {
        self.last_run.clone()
    }
}

/// A broker's replicas, and the tasks that tend them. Dropping it is a crash.
pub struct Replication {
    // The tasks come first, so that they are dropped before anything whose loss would end them.
    reconciler: Task,
    upkeep: Vec<Task>,
    workers: Vec<Task>,
    phase: watch::Sender<Phase>,
    node: Arc<Node>,
    replicas: Arc<Replicas>,
    membership: Arc<Membership>,
}

impl Replication {
    /// The replicas take their roles once the controller has admitted `membership`.
    pub fn start(logs: RecoveredLogs, membership: Membership, observer: impl Observer) -> Self {
        let RecoveredLogs { node, replicas, workers, .. } = logs;
        if !node.config().topic_defaults.syncs_every_write() {
            tracing::warn!(
                "The log.flush settings make topics acknowledge from the page cache, where a power \
                 cut can lose records. Remove those settings to sync every write"
            );
        }
        let membership = Arc::new(membership);
        let (phase, phases) = watch::channel(Phase::Serving);
        let reconciler = Reconciler::new(
            node.clone(),
            replicas.index.clone(),
            replicas.directories.clone(),
            membership.clone(),
            Box::new(observer),
        );
        let reconciler = node.supervisor.spawn("reconciler", reconciler.run(phases));
        let upkeep = start_upkeep(&node, &replicas);
        Self { reconciler, upkeep, workers, phase, node, replicas, membership }
    }

    /// Waits until the controller has admitted this broker, and its replicas have their roles.
    pub async fn admitted(&self) {
        let incarnation = self.membership.incarnation();
        self.applied(|image| {
            let broker = image.broker(self.node.id);
            broker.is_some_and(|it| it.admitted && Some(it.incarnation) == *incarnation.borrow())
        })
        .await;
    }

    /// Has the controller move this broker's leadership to the others, and waits for that.
    pub async fn hand_over(&self) {
        let is_alone = self.node.cluster.image().brokers().count() <= 1;
        if is_alone || !self.node.config().controlled_shutdown_enable {
            return;
        }
        self.phase.send_replace(Phase::HandingOver);
        let handed_over = self.applied(|image| image.has_handed_over(self.node.id));
        if timeout(HAND_OVER_TIMEOUT, handed_over).await.is_err() {
            tracing::warn!(
                "The controller has not moved this broker's leadership. Stopping anyway"
            );
        }
    }

    /// Withdraws the registration, and flushes and closes the logs.
    pub async fn stop(self) -> Result<(), LogError> {
        self.node.supervisor.allow_ends();
        self.phase.send_replace(Phase::Stopped);
        self.reconciler.join().await;
        for task in self.upkeep {
            task.stop().await;
        }
        // The next start must not vouch for a replica that the controller may still count on.
        let is_complete = self.replicas.index.incomplete().is_empty();
        let incarnation = if is_complete { *self.membership.incarnation().borrow() } else { None };
        // A broker that is not registered gets no new work, however long its disks now take.
        let _ = timeout(LEAVE_TIMEOUT, self.membership.leave()).await;
        let _no_checkpoints = self.replicas.checkpoints.pause().await;
        let mut logs = Vec::new();
        for replica in self.replicas.index.all() {
            logs.extend(replica.retire().await);
        }
        for task in self.workers {
            task.stop().await;
        }
        let log_dirs = self.replicas.dirs().clone();
        blocking(move || {
            for mut log in logs {
                if let Err(error) = log.close() {
                    let name = log.partition();
                    tracing::error!("{name} will be recovered at the next start: {error}");
                }
            }
            log_dirs.mark_clean_stop(incarnation)
        })
        .await
    }

    /// Waits until the replicas match an image that satisfies `condition`.
    async fn applied(&self, condition: impl Fn(&ClusterImage) -> bool) {
        let _ = self.replicas.index.watch_applied().wait_for(|image| condition(image)).await;
    }
}

fn start_upkeep(node: &Arc<Node>, replicas: &Replicas) -> Vec<Task> {
    let upkeep = Upkeep {
        node: node.clone(),
        index: replicas.index.clone(),
        dirs: replicas.dirs().clone(),
        fetches: replicas.fetches.clone(),
        checkpoints: replicas.checkpoints.clone(),
    };
    let moves = replicas.moves.clone();
    let mut tasks = vec![
        node.supervisor.spawn("upkeep", upkeep.run()),
        node.supervisor.spawn("moves between log directories", async move { moves.run().await }),
    ];
    let (index, directories) = (&replicas.index, &replicas.directories);
    let healer =
        Healer { node: node.clone(), index: index.clone(), directories: directories.clone() };
    tasks.push(node.supervisor.spawn("healer", healer.run()));
    for dir in directories.ids() {
        let (node, index, directories) = (node.clone(), index.clone(), directories.clone());
        let name = format!("monitor of {}", replicas.dirs().path(dir).display());
        let supervisor = node.supervisor.clone();
        tasks.push(supervisor.spawn(name, Monitor { node, index, directories, dir }.run()));
    }
    if node.config().log_cleaner_enable {
        let cleaner = Cleaner::new(node.clone(), replicas.index.clone());
        tasks.push(node.supervisor.spawn("cleaner", cleaner.run()));
    }
    tasks
}
