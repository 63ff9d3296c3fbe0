//! The reconciler's work on disks. Each log directory has its own queue, so a disk that hangs holds
//! up neither the other directories nor the reconciler.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use klamm_blocking::blocking;
use klamm_config::{BrokerConfig, TopicConfig};
use klamm_log::{DamagedLog, DirId, Log, LogDirs, LogError, Removal, StoredLog};
use klamm_protocol::{Timestamp, TopicId, TopicPartition};
use tokio::time::{Instant, timeout_at};

use crate::disk::directories::Directories;

/// How long the reconciler waits for a batch, before it goes on without.
const PATIENCE: Duration = Duration::from_secs(1);
/// The most logs that one batch creates, so that a working disk ends it well within that time.
const MAX_CREATIONS: usize = 256;

pub(super) enum Job {
    Create(Arc<TopicConfig>, Timestamp),
    Remove(StoredLog, Removal),
    /// Makes a damaged log of one that has failed.
    Withdraw(Box<Log>, LogError),
}

/// The log that a job is about.
pub(super) type LogName = (TopicPartition, TopicId);

/// The outcome of one batch of one directory's jobs.
#[derive(Default)]
pub(super) struct Done {
    /// Those that were created or withdrawn.
    pub(super) logs: Vec<(StoredLog, TopicId)>,
    /// The jobs' logs, unless their jobs have to be tried again later.
    pub(super) finished: Vec<LogName>,
    pub(super) has_failed: bool,
    /// A removal has stopped half way, and goes on with the next batch.
    has_unfinished_removals: bool,
}

pub(super) struct Jobs {
    directories: Arc<Directories>,
    queues: BTreeMap<DirId, Queue>,
    /// How many jobs of each name are waiting or running.
    names: BTreeMap<TopicPartition, usize>,
    running: FuturesUnordered<BoxFuture<'static, (DirId, Done)>>,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<(LogName, Job)>,
    /// When the running batch began, and its logs.
    batch: Option<(Instant, Vec<LogName>)>,
    /// The logs of the batches whose removals have stopped half way. Their names stay taken.
    unfinished: Vec<LogName>,
    retries_removals: bool,
}

impl Queue {
    fn deadline(&self) -> Option<Instant> {
        self.batch.as_ref().map(|(began, _)| *began + PATIENCE)
    }

    fn names(&self) -> impl Iterator<Item = &LogName> {
        let running = self.batch.iter().flat_map(|(_, names)| names);
        running.chain(&self.unfinished).chain(self.waiting.iter().map(|(name, _)| name))
    }
}

impl Jobs {
    pub(super) fn new(directories: Arc<Directories>) -> Self {
        let queues = directories.ids().map(|dir| (dir, Queue::default())).collect();
        Self { directories, queues, names: BTreeMap::new(), running: FuturesUnordered::new() }
    }

    pub(super) fn add(&mut self, dir: DirId, name: LogName, job: Job) {
        *self.names.entry(name.0.clone()).or_default() += 1;
        self.queue(dir).waiting.push_back((name, job));
    }

    pub(super) fn has_name(&self, name: &TopicPartition) -> bool {
        self.names.contains_key(name)
    }

    pub(super) fn has(&self, name: &TopicPartition, topic_id: TopicId) -> bool {
        let mut all = self.queues.values().flat_map(Queue::names);
        self.has_name(name) && all.any(|(other, id)| other == name && *id == topic_id)
    }

    /// Whether a job has a log of this topic.
    pub(super) fn may_hold(&self, topic_id: TopicId) -> bool {
        self.queues.values().flat_map(Queue::names).any(|(_, id)| *id == topic_id)
    }

    pub(super) fn retry_removals(&mut self) {
        self.queues.values_mut().for_each(|it| it.retries_removals = !it.unfinished.is_empty());
    }

    /// The directory for a new log. One that seems to hang is chosen only if all do. A cordoned one
    /// is chosen only if no other is online, since the replica is already this broker's.
    pub(super) fn choose_dir(&self, config: &BrokerConfig) -> Option<DirId> {
        let (log_dirs, now) = (self.directories.log_dirs(), Instant::now());
        let waiting = |dir| Some(self.queues[&dir].waiting.len());
        let is_slow = |dir| {
            self.directories.is_suspect(dir)
                || self.queues[&dir].deadline().is_some_and(|it| it < now)
        };
        let open = |dir| if config.is_cordoned(log_dirs.path(dir)) { None } else { waiting(dir) };
        let quick = log_dirs.choose(|dir| if is_slow(dir) { None } else { open(dir) });
        quick.or_else(|| log_dirs.choose(open)).or_else(|| log_dirs.choose(waiting))
    }

    /// Runs the jobs that wait. `None` once there are none, or all that are left are slow.
    pub(super) async fn next_in_time(&mut self) -> Option<Done> {
        self.start();
        let deadline = self.queues.values().filter_map(Queue::deadline).max()?;
        timeout_at(deadline, self.next()).await.ok()
    }

    /// Waits for a batch, for ever if none is running. Cancel-safe.
    pub(super) async fn next(&mut self) -> Done {
        let Some((dir, mut done)) = self.running.next().await else {
            return std::future::pending().await;
        };
        let queue = self.queue(dir);
        let (_, mut names) = queue.batch.take().expect("its batch was running");
        if done.has_unfinished_removals {
            queue.unfinished.append(&mut names);
        } else {
            done.finished.extend(queue.unfinished.iter().cloned());
            names.append(&mut queue.unfinished);
        }
        for (name, _) in names {
            match self.names.get_mut(&name) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(self.names.remove(&name)),
            }
        }
        done
    }

    fn start(&mut self) {
        for (&dir, queue) in &mut self.queues {
            if queue.batch.is_some() || queue.waiting.is_empty() && !queue.retries_removals {
                continue;
            }
            let is_creation = |(_, job): &(LogName, Job)| matches!(job, Job::Create(..));
            let mut creations = queue.waiting.iter().enumerate().filter(|(_, it)| is_creation(it));
            let count = creations.nth(MAX_CREATIONS).map_or(queue.waiting.len(), |(at, _)| at);
            let batch: Vec<_> = queue.waiting.drain(..count).collect();
            let names: Vec<_> = batch.iter().map(|(name, _)| name.clone()).collect();
            queue.batch = Some((Instant::now(), names.clone()));
            queue.retries_removals = false;
            let directories = self.directories.clone();
            let done = async move {
                let log_dirs = directories.log_dirs().clone();
                let work = blocking(move || run(&log_dirs, dir, batch));
                let done = directories.unless_offline(dir, work).await;
                (dir, done.unwrap_or_else(|| Done { finished: names, ..Done::default() }))
            };
            self.running.push(done.boxed());
        }
    }

    fn queue(&mut self, dir: DirId) -> &mut Queue {
        self.queues.get_mut(&dir).expect("each directory has a queue")
    }
}

/// Blocks.
fn run(log_dirs: &LogDirs, dir: DirId, batch: Vec<(LogName, Job)>) -> Done {
    let (mut done, mut removals) = (Done::default(), Vec::new());
    for ((name, topic_id), job) in batch {
        match job {
            Job::Create(config, now) => {
                match log_dirs.create(dir, name.clone(), topic_id, config, now) {
                    Ok(log) => done.logs.push((log.into(), topic_id)),
                    Err(error) => {
                        if !std::mem::replace(&mut done.has_failed, true) {
                            tracing::error!("Cannot create the log of {name}: {error}");
                        }
                        continue;
                    }
                }
            }
            Job::Remove(log, removal) => removals.push((log, removal)),
            // If this fails the directory is offline, and the log is loaded again with it.
            Job::Withdraw(log, cause) => {
                done.logs
                    .extend(DamagedLog::from_log(*log, cause).map(|log| (log.into(), topic_id)));
            }
        }
        done.finished.push((name, topic_id));
    }
    if let Err(error) = log_dirs.remove(dir, removals) {
        tracing::error!("Cannot remove logs that are no longer wanted: {error}");
        done.has_failed = true;
        done.has_unfinished_removals = !error.fails_directory();
    }
    done
}
