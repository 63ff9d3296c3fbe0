//! Loads the logs of every directory at start-up.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::thread;

use klamm_config::TopicConfig;
use klamm_protocol::{Timestamp, TopicName, TopicPartition};
use parking_lot::Mutex;

use super::checkpoints::StoredMarks;
use super::{Dir, DirId, LogDirs};
use crate::error::{LogError, Result};
use crate::log::{Blueprint, Folder, LastStop, Log};
use crate::storage::names::{Aside, parse_folder};

/// The partitions' directories in all log directories.
#[derive(Default)]
struct Survey {
    live: BTreeMap<TopicPartition, BTreeSet<DirId>>,
    /// What interrupted moves have left.
    copies: Vec<(TopicPartition, Arc<Folder>)>,
}

impl Survey {
    /// Also finishes deletions.
    fn add(&mut self, dir: &Arc<Dir>) -> Result<()> {
        for entry in dir.storage.list(&dir.path)?.into_iter().filter(|entry| entry.is_dir) {
            let path = dir.path.join(&entry.name);
            match parse_folder(&entry.name) {
                Some((partition, None)) => {
                    self.live.entry(partition).or_default().insert(dir.id);
                }
                Some((partition, Some(Aside::Future))) => {
                    self.copies.push((partition, Folder::new(dir.clone(), &entry.name)));
                }
                Some((_, Some(Aside::Delete))) => dir.storage.remove_dir(&path)?,
                Some((_, Some(Aside::Stray))) => {
                    tracing::warn!(
                        "{path:?} is set aside. Remove it if its records are not needed"
                    );
                }
                None => tracing::debug!("Ignoring {path:?}, which is not a partition"),
            }
        }
        // A killed process may have left a rename unsynced that what follows relies on.
        dir.storage.sync_dir(&dir.path)
    }
}

impl LogDirs {
    /// Loads and recovers every log. Blocks. A directory that fails goes offline, and its logs are
    /// left out. Data that cannot be served is an error.
    ///
    /// A partition that was created while a directory was offline may also have a log there.
    pub fn load(
        &self,
        config_for: impl Fn(&TopicName) -> Arc<TopicConfig>,
        now: Timestamp,
    ) -> Result<Vec<Log>> {
        let mut survey = Survey::default();
        self.for_each_online(|dir| survey.add(dir))?;
        self.for_each_online(|dir| self.settle_moves(dir, &mut survey))?;
        let mut logs = Vec::new();
        self.for_each_online(|dir| {
            let here = survey.live.iter().filter(|(_, homes)| homes.contains(&dir.id));
            let partitions = here.map(|(partition, _)| partition.clone()).collect();
            logs.extend(self.load_dir(dir, partitions, &config_for, now)?);
            Ok(())
        })?;
        Ok(logs)
    }

    /// Drops each copy whose original is still there, and promotes a whole one that has none.
    fn settle_moves(&self, dir: &Arc<Dir>, survey: &mut Survey) -> Result<()> {
        for (partition, copy) in survey.copies.iter().filter(|(_, copy)| copy.dir.id == dir.id) {
            if survey.live.contains_key(partition) {
                dir.storage.remove_dir(&copy.path)?;
                self.interrupted_moves.lock().push((partition.clone(), dir.id));
            } else if self.has_offline() {
                tracing::warn!(
                    "Leaving {:?}, whose original may be in an offline directory",
                    copy.path
                );
            } else if copy.is_whole_copy()? {
                dir.storage.rename(&copy.path, &dir.path.join(partition.to_string()))?;
                survey.live.insert(partition.clone(), [dir.id].into());
            } else {
                dir.storage.remove_dir(&copy.path)?;
            }
        }
        Ok(())
    }

    fn load_dir(
        &self,
        dir: &Arc<Dir>,
        partitions: Vec<TopicPartition>,
        config_for: &impl Fn(&TopicName) -> Arc<TopicConfig>,
        now: Timestamp,
    ) -> Result<Vec<Log>> {
        let last_stop = dir.read_clean_stop()?.map_or(LastStop::Unclean, |_| LastStop::Clean);
        if last_stop == LastStop::Unclean && !partitions.is_empty() {
            let (count, path) = (partitions.len(), &dir.path);
            tracing::info!("Recovering {count} logs in {path:?}, which was not closed cleanly");
        }
        let stored = dir.read_checkpoints()?;
        let mut blueprints = Vec::new();
        for partition in partitions {
            let config = config_for(&partition.topic);
            blueprints.extend(self.blueprint(dir, partition, config, &stored, last_stop)?);
        }
        let recover = |blueprint| Log::recover(blueprint, last_stop, &[], now);
        let mut logs = in_parallel(blueprints, self.recovery_threads, recover)?;
        for log in &mut logs {
            log.stamp = dir.register(log.partition(), log.checkpoint().marks)?;
        }
        dir.remove_clean_stop()?;
        dir.take_over_checkpoints(stored)?;
        for log in logs.iter_mut().filter(|log| log.start_offset() > log.end_offset()) {
            log.restart_at(log.start_offset())?;
        }
        Ok(logs)
    }

    fn blueprint(
        &self,
        dir: &Arc<Dir>,
        partition: TopicPartition,
        config: Arc<TopicConfig>,
        stored: &StoredMarks,
        last_stop: LastStop,
    ) -> Result<Option<Blueprint>> {
        let folder = Folder::new(dir.clone(), &partition.to_string());
        let marks = stored.marks.get(&partition).copied().unwrap_or_default();
        match folder.read_topic_id() {
            Ok(topic_id) => Ok(Some(Blueprint { folder, partition, topic_id, config, marks })),
            // A log's first flush syncs its id. Without one, its records may be another topic's.
            Err(LogError::Malformed { path, .. })
                if last_stop == LastStop::Unclean && marks.recovery_point.0 == 0 =>
            {
                let aside = dir.path.join(Aside::Stray.name(&partition, &mut self.rng.lock()));
                dir.storage.rename(&folder.path, &aside)?;
                dir.storage.sync_dir(&dir.path)?;
                tracing::warn!("{path:?} was torn before any flush. Moved its log to {aside:?}");
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

/// Maps `items` in order, on the calling thread and up to `threads - 1` others.
fn in_parallel<T: Send, U: Send>(
    items: Vec<T>,
    threads: usize,
    work: impl Fn(T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let helpers = threads.min(items.len()).saturating_sub(1);
    let queue = Mutex::new(items.into_iter().enumerate());
    let results = Mutex::new(BTreeMap::new());
    let next = || queue.lock().next();
    let drain = || {
        while let Some((index, item)) = next() {
            let result = work(item);
            results.lock().insert(index, result);
        }
    };
    thread::scope(|scope| {
        for _ in 0..helpers {
            scope.spawn(drain);
        }
        drain();
    });
    results.into_inner().into_values().collect()
}
