//! A log that cannot be served until it has been mended.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use klamm_config::TopicConfig;
use klamm_protocol::records::batches;
use klamm_protocol::{Offset, Timestamp, TopicId, TopicPartition};
use parking_lot::Mutex;

use super::layout::Layout;
use super::rewrite::Rewrite;
use super::salvage::Salvage;
use crate::dir::{CheckpointOffsets, DirId};
use crate::epochs::KnownEpochs;
use crate::error::{LogError, Result};
use crate::log::{Log, LogSpec};
use crate::partition_dir::{Jobs, PartitionDir};
use crate::storage::names::FileKind;

/// It keeps its entries in the checkpoint files, and has none in the journal.
pub struct DamagedLog {
    dir: Arc<PartitionDir>,
    partition: TopicPartition,
    topic_id: Option<TopicId>,
    cause: Mutex<Arc<LogError>>,
    jobs: Mutex<Jobs>,
    /// Of a log that was being served, until its files have been mended.
    epochs: Mutex<Option<KnownEpochs>>,
    /// Of the segment that another replica has last read from.
    last_read: Mutex<Option<Salvage>>,
}

impl DamagedLog {
    pub(crate) fn new(
        dir: Arc<PartitionDir>,
        partition: TopicPartition,
        topic_id: Option<TopicId>,
        cause: LogError,
    ) -> Self {
        let (jobs, cause) = (Mutex::new(Jobs::new(dir.clone())), Mutex::new(cause.into()));
        let (epochs, last_read) = Default::default();
        Self { dir, partition, topic_id, cause, jobs, epochs, last_read }
    }

    /// Stops serving a log that has failed. Blocks. An error takes the directory offline.
    pub fn from_log(log: Log, cause: LogError) -> Result<Self> {
        let (partition, topic_id) = (log.partition().clone(), log.topic_id());
        // The epochs in memory are newer than their file.
        let epochs = Mutex::new(Some(log.known_epochs()));
        Ok(Self { epochs, ..Self::new(log.into_dir()?, partition, topic_id, cause) })
    }

    pub fn partition(&self) -> &TopicPartition {
        &self.partition
    }

    pub fn topic_id(&self) -> Option<TopicId> {
        self.topic_id
    }

    pub fn dir(&self) -> DirId {
        self.dir.log_dir().id()
    }

    /// What was last found to be wrong.
    pub fn cause(&self) -> Arc<LogError> {
        self.cause.lock().clone()
    }

    /// Whether it only stands in for a directory that was lost.
    pub fn is_lost(&self) -> bool {
        matches!(*self.cause(), LogError::Lost(_))
    }

    pub fn start_offset(&self) -> Offset {
        self.offsets().start
    }

    pub fn high_watermark(&self) -> Offset {
        self.offsets().high_watermark
    }

    fn offsets(&self) -> CheckpointOffsets {
        self.dir.log_dir().checkpoints().get(&self.partition).unwrap_or_default()
    }

    fn layout(&self) -> Result<Layout> {
        let layout = Layout::read(&self.dir, self.offsets())?;
        Ok(Layout { epochs: self.epochs.lock().clone().unwrap_or(layout.epochs), ..layout })
    }

    /// Reads the segment that the cause names. `None` if it names none. Blocks.
    pub fn begin_rewrite(&self) -> Result<Option<Rewrite>> {
        let LogError::Corrupt { path, .. } = &*self.cause() else { return Ok(None) };
        let name = path.file_name().and_then(|name| FileKind::parse(name.to_str()?));
        let Some((_, offset)) = name else { return Ok(None) };
        let layout = self.layout()?;
        let salvage = Salvage::of(&self.dir, &layout, layout.base_for(offset))?;
        Ok(Some(Rewrite::new(self.jobs.lock().begin(), self.partition.clone(), layout, salvage)))
    }

    /// Loads the log from its files as they are now. Further damage becomes the cause, and gives
    /// `None`. Blocks.
    pub fn reload(&self, config: Arc<TopicConfig>, now: Timestamp) -> Result<Option<Log>> {
        let job = self.jobs.lock().begin();
        let _turn = job.wait_for_turn()?.ok_or(LogError::Closed)?;
        (*self.epochs.lock(), *self.last_read.lock()) = (None, None);
        let (dir, partition, offsets) =
            (self.dir.reopened(), self.partition.clone(), self.offsets());
        let loaded = dir.load_inventory_and_topic_id().and_then(|topic_id| {
            Log::reload(LogSpec { dir, partition, topic_id, config, offsets }, now)
        });
        self.dir.inventory().load()?;
        match loaded {
            Err(cause) if cause.is_damage() => {
                *self.cause.lock() = cause.into();
                Ok(None)
            }
            loaded => loaded.map(Some),
        }
    }

    /// Intact batches from `from` on, for another replica that is damaged elsewhere.
    /// They are empty if this log lacks that offset too. Blocks.
    pub fn read(&self, from: Offset) -> Result<Bytes> {
        let job = self.jobs.lock().begin();
        let _turn = job.wait_for_turn()?.ok_or(LogError::Closed)?;
        let (layout, mut last_read) = (self.layout()?, self.last_read.lock());
        let first = layout.base_for(from);
        for base in [first].into_iter().chain(layout.bases_after(first)) {
            let salvage = match last_read.take() {
                Some(salvage) if salvage.expected.base == base => last_read.insert(salvage),
                _ => last_read.insert(Salvage::of(&self.dir, &layout, base)?),
            };
            let run = salvage.runs.iter().find(|run| run.offsets.end > from);
            let skipped_to = run.map_or(Offset(i64::MAX), |run| run.offsets.start.max(from + 1));
            if salvage.lost.iter().any(|lost| lost.end > from && lost.start < skipped_to) {
                break;
            }
            if let Some(run) = run {
                return Ok(intact_from(&salvage.read(run)?, from, &layout));
            }
        }
        Ok(Bytes::new())
    }

    /// Ends the work on the log, and renames its directory. Blocks.
    pub(crate) fn close_and_rename(&self, new_path: &Path) -> Result<()> {
        self.jobs.lock().close();
        self.dir.storage().rename(self.dir.path(), new_path)
    }
}

/// The batches that end after `from`, up to the first that has a wrong epoch.
fn intact_from(run: &[u8], from: Offset, layout: &Layout) -> Bytes {
    let all = batches(run).map_while(Result::ok);
    let wanted = all.skip_while(|it| it.header().next_offset() <= from).take_while(|batch| {
        let header = batch.header();
        let epoch = layout.epochs.at(header.base_offset());
        header.legacy_format().is_some()
            || epoch.is_none_or(|epoch| header.leader_epoch() == Some(epoch))
    });
    wanted.map(|batch| batch.as_bytes()).collect::<Vec<_>>().concat().into()
}
