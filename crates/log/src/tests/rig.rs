//! A broker's storage on the in-memory disk, and shorthands for working with a log.

use std::collections::BTreeMap;
use std::io::IoSlice;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use klamm_config::TopicConfig;
use klamm_protocol::records::testing::{NOW, batch, values};
use klamm_protocol::records::{ValidBatch, batches};
use klamm_protocol::{Incarnation, LeaderEpoch, Offset, Timestamp, TopicId, TopicPartition};

use crate::error::Result;
use crate::storage::names::{INVENTORY, JOURNAL_DIR, STATE_DIR};
use crate::*;

pub(super) const UNLIMITED: ReadLimit =
    ReadLimit { max_bytes: usize::MAX, at_least_one_batch: true };
/// The size of a batch from [`LogExt::fill`].
pub(super) const BATCH: u64 = 72;

/// A file holds about ten entries, and two batches between syncs still go there.
const JOURNAL: JournalLimits =
    JournalLimits { file_bytes: 1000, large_append_bytes: 3 * BATCH as usize };

pub(super) fn topic_id(number: u8) -> TopicId {
    format!("{number:021}A").parse().unwrap()
}

pub(super) struct Rig {
    pub(super) disk: MemoryDisk,
    pub(super) dirs: LogDirs,
    pub(super) config: Arc<TopicConfig>,
    pub(super) only_copies: BTreeMap<TopicPartition, TopicId>,
    pub(super) paths: Vec<PathBuf>,
}

impl Rig {
    /// One directory, `/a`, with segments of ten batches and an index entry for every third.
    pub(super) fn new() -> Self {
        Self::with(|_| {})
    }

    pub(super) fn with(change: impl FnOnce(&mut TopicConfig)) -> Self {
        Self::in_dirs(&["/a"], change)
    }

    pub(super) fn in_dirs(paths: &[&str], change: impl FnOnce(&mut TopicConfig)) -> Self {
        let (segment_bytes, index_interval_bytes) = (10 * BATCH, 2 * BATCH);
        let mut config = TopicConfig { segment_bytes, index_interval_bytes, ..Default::default() };
        change(&mut config);
        let (disk, paths) =
            (MemoryDisk::default(), paths.iter().map(PathBuf::from).collect::<Vec<_>>());
        let (dirs, only_copies) = (open(&disk, &paths).unwrap(), BTreeMap::new());
        let rig = Self { dirs, disk, config: config.into(), only_copies, paths };
        assert!(rig.load().unwrap().is_empty());
        rig
    }

    pub(super) fn create(&self, partition: i32) -> Log {
        let partition = TopicPartition::new("t", partition);
        self.create_named(partition, topic_id(1), self.config.clone(), NOW).unwrap()
    }

    pub(super) fn create_named(
        &self,
        partition: TopicPartition,
        topic_id: TopicId,
        config: Arc<TopicConfig>,
        now: Timestamp,
    ) -> Result<Log> {
        let dir = self.dirs.choose(|_| Some(0)).ok_or(LogError::NoDirectory)?;
        self.dirs.create(dir, partition, topic_id, config, now)
    }

    pub(super) fn load(&self) -> Result<Vec<StoredLog>> {
        let config_for = &|_: &_| self.config.clone();
        let expected = Expected { config_for, only_copies: self.only_copies.clone() };
        Ok(self.dirs.load(&expected, NOW)?.into_stored().collect())
    }

    pub(super) fn reopen(&self, dir: DirId) -> Result<Reopened> {
        let config_for = &|_: &_| self.config.clone();
        self.dirs.reopen(dir, &Expected { config_for, only_copies: BTreeMap::new() }, NOW)
    }

    pub(super) fn save(&self, checkpoint: LogCheckpoint) -> Result<()> {
        self.dirs.write_checkpoints(checkpoint.dir(), [checkpoint])
    }

    /// What a broker does every few seconds.
    pub(super) fn tidy(&self) {
        self.dirs.close_idle_files();
        self.dirs.ids().for_each(|dir| self.dirs.write_checkpoints(dir, []).unwrap());
    }

    /// For logs in the first directory.
    pub(super) fn delete_all(&self, logs: Vec<Log>) -> Result<()> {
        let logs = logs.into_iter().map(|log| (log.into(), Removal::Delete));
        self.dirs.remove(self.dirs.ids().next().unwrap(), logs.collect())
    }

    pub(super) fn stop(&self, mut log: Log) {
        log.close().unwrap();
        self.dirs.mark_clean_stop(Incarnation(7)).unwrap();
        self.disk.crash(&mut Rng::with_seed(0));
    }

    /// Kills the broker if it runs, and starts it.
    pub(super) fn start(&mut self) -> Result<Vec<Log>> {
        self.disk.kill();
        self.start_again()
    }

    /// Starts a broker that has been killed.
    pub(super) fn start_again(&mut self) -> Result<Vec<Log>> {
        self.dirs = open(&self.disk, &self.paths)?;
        let whole = |log| match log {
            StoredLog::Whole(log) => *log,
            StoredLog::Damaged(log) => panic!("{}", log.cause()),
        };
        Ok(self.load()?.into_iter().map(whole).collect())
    }

    /// Kills the broker if it runs, and opens its directories.
    pub(super) fn open_again(&mut self) -> Result<()> {
        self.disk.kill();
        self.dirs = open(&self.disk, &self.paths)?;
        Ok(())
    }

    pub(super) fn start_stored(&mut self) -> Result<Vec<StoredLog>> {
        self.open_again()?;
        self.load()
    }

    pub(super) fn start_one(&mut self) -> Log {
        let [log] = self.start().unwrap().try_into().ok().unwrap();
        log
    }

    /// Why start-up fails, or why it leaves the last log damaged.
    pub(super) fn start_error(&mut self) -> String {
        match self.start_stored().map(|mut logs| logs.pop()) {
            Err(error) => error.to_string(),
            Ok(Some(StoredLog::Damaged(log))) => log.cause().to_string(),
            Ok(_) => panic!("start-up succeeds"),
        }
    }

    pub(super) fn restart(&mut self, log: Log) -> Log {
        self.stop(log);
        self.start_one()
    }

    /// Flushes everything and writes the checkpoints.
    pub(super) fn settle(&self, log: &mut Log) {
        log.flush_now(FlushScope::Everything).unwrap();
        self.save(log.checkpoint()).unwrap();
    }

    /// All but Klamm's own directories and the inventory.
    pub(super) fn names(&self, dir: &str) -> Vec<String> {
        let names = self.disk.list(Path::new(dir)).unwrap().into_iter().map(|entry| entry.name);
        names.filter(|name| ![JOURNAL_DIR, STATE_DIR, INVENTORY].contains(&name.as_str())).collect()
    }

    /// The offsets in the names of partition 0's files of one kind.
    pub(super) fn offsets_of(&self, extension: &str) -> Vec<i64> {
        let offset = |name: &String| name.strip_suffix(extension)?.strip_suffix('.')?.parse().ok();
        self.names("/a/t-0").iter().filter_map(offset).collect()
    }

    pub(super) fn read(&self, path: &str) -> Vec<u8> {
        self.disk.open(Path::new(path)).unwrap().map().unwrap().as_ref().as_ref().to_vec()
    }

    pub(super) fn text(&self, path: &str) -> String {
        String::from_utf8(self.read(path)).unwrap()
    }

    pub(super) fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        let file = self.disk.create(Path::new(path)).unwrap();
        file.write_at(&[IoSlice::new(bytes.as_ref())], 0).unwrap();
    }

    pub(super) fn edit(&self, path: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = self.read(path);
        change(&mut bytes);
        self.write(path, bytes);
    }

    pub(super) fn remove(&self, path: &str) {
        self.disk.remove(Path::new(path)).unwrap();
    }
}

fn open(disk: &MemoryDisk, paths: &[PathBuf]) -> Result<LogDirs> {
    let options = DirOptions {
        max_open_files: 8,
        limits: DirLimits { journal: JOURNAL, ..DirLimits::default() },
        ..DirOptions::new(Rng::with_seed(disk.calls()))
    };
    LogDirs::open(Arc::new(disk.clone()), paths, options)
}

/// The path of a file of partition 0.
pub(super) fn file(offset: i64, extension: &str) -> String {
    format!("/a/t-0/{offset:020}.{extension}")
}

pub(super) trait LogExt {
    fn try_add(&mut self, batch: ValidBatch) -> Result<Appended>;
    /// Appends in the latest epoch, and returns the base offset.
    fn add(&mut self, batch: ValidBatch) -> i64;
    /// Appends one-record batches whose values are their offsets.
    fn fill(&mut self, count: usize);
    fn commit(&mut self);
    /// Every batch from the start, by way of many small reads.
    fn bytes(&self) -> Vec<u8>;
    fn offsets(&self) -> Vec<i64>;
}

impl LogExt for Log {
    fn try_add(&mut self, batch: ValidBatch) -> Result<Appended> {
        let is_marker = batch.header().is_control();
        let origin = if is_marker { AppendOrigin::Coordinator } else { AppendOrigin::Client };
        let epoch = self.latest_epoch().unwrap_or(LeaderEpoch(0));
        Ok(self.append_as_leader(&mut [batch], epoch, origin, NOW)?[0])
    }

    fn add(&mut self, batch: ValidBatch) -> i64 {
        self.try_add(batch).unwrap().base_offset.0
    }

    fn fill(&mut self, count: usize) {
        for _ in 0..count {
            self.add(batch(&[&format!("{:04}", self.end_offset().0 % 10_000)]));
        }
    }

    fn commit(&mut self) {
        self.set_high_watermark(self.end_offset());
    }

    fn bytes(&self) -> Vec<u8> {
        let (mut all, mut from) = (Vec::new(), self.start_offset());
        let limit = ReadLimit { max_bytes: 200, at_least_one_batch: true };
        loop {
            let range = self.read(from, self.end_offset(), limit).unwrap().run().unwrap();
            if range.is_empty() {
                return all;
            }
            for batch in batches(&range.read_verified().unwrap()).map(Result::unwrap) {
                from = batch.header().next_offset();
                all.extend(batch.as_bytes());
            }
            assert!(from <= range.upper_bound());
        }
    }

    fn offsets(&self) -> Vec<i64> {
        values(&self.bytes()).into_iter().map(|(offset, _)| offset).collect()
    }
}

pub(super) fn span(range: std::ops::Range<i64>) -> Vec<i64> {
    range.collect()
}

pub(super) fn epoch_end(log: &Log, epoch: i32) -> Option<(i32, i64)> {
    log.end_offset_for_epoch(LeaderEpoch(epoch)).map(|(epoch, Offset(end))| (epoch.0, end))
}
