//! One partition's log. Each file here adds one kind of operation to [`Log`].

mod append;
mod claim;
mod flush;
mod folder;
mod listing;
mod producers;
mod range;
mod read;
mod recent;
mod recovery;
mod relocation;
mod retention;
mod search;
mod truncate;

use std::sync::Arc;

pub use append::{AppendOrigin, Appended};
pub(crate) use claim::Claim;
use claim::Claimed;
pub use flush::{Flush, Flushed, Scope};
pub(crate) use folder::{Folder, Ticket};
use klamm_config::TopicConfig;
use klamm_protocol::{LeaderEpoch, Offset, Timestamp, TopicId, TopicPartition};
pub(crate) use listing::Listing;
pub use range::FileRange;
pub use read::{PendingRead, ReadLimit};
use recent::RecentBatches;
pub(crate) use recovery::LastStop;
pub use relocation::{Move, MoveStep, Moved};
pub use retention::Deletion;
pub use search::{TimeSearch, TimestampOffset};

use crate::dirs::{Marks, Stamp};
use crate::epochs::Epochs;
use crate::error::{LogError, Result};
use crate::producers::Producers;
use crate::segment::Segment;
use crate::storage::Durability;
use crate::{AbortedTransactions, DirId, LogCheckpoint};

/// Its offsets are in order: start, last stable, high watermark, end.
pub struct Log {
    pub(crate) folder: Arc<Folder>,
    partition: TopicPartition,
    topic_id: Option<TopicId>,
    pub(crate) config: Arc<TopicConfig>,
    /// Never empty. The last one is active, and the others are sealed.
    pub(crate) segments: Vec<Segment>,
    recent: RecentBatches,
    pub(crate) marks: Marks,
    /// The high watermark as it was stored, before recovery lowered it to the log's end.
    stored_high_watermark: Offset,
    epochs: Epochs,
    pub(crate) producers: Producers,
    pub(crate) aborted: AbortedTransactions,
    /// The offset of the latest snapshot on disk.
    snapshot_at: Offset,
    /// When the oldest record that no flush has taken on was appended.
    unflushed_since: Option<Timestamp>,
    /// Whether the directory, and the names in it, are known to be durable.
    is_rooted: bool,
    last_ticket: Ticket,
    void_through: Ticket,
    pub(crate) stamp: Stamp,
    is_closed: bool,
    /// While a compaction lives, retention removes no segment. While a move does, none begins.
    pub(crate) compacting: Claimed,
    pub(crate) moving: Claimed,
    /// When compaction can next remove a tombstone or a marker, as of its last pass.
    pub(crate) next_horizon: Option<Timestamp>,
}

/// What a log is known by, and told, before any of its files is read.
pub(crate) struct Blueprint {
    pub(crate) folder: Arc<Folder>,
    pub(crate) partition: TopicPartition,
    pub(crate) topic_id: Option<TopicId>,
    pub(crate) config: Arc<TopicConfig>,
    pub(crate) marks: Marks,
}

impl Log {
    fn without_segments(blueprint: Blueprint) -> Self {
        let Blueprint { folder, partition, topic_id, config, marks } = blueprint;
        Self {
            folder,
            partition,
            topic_id,
            config,
            segments: Vec::with_capacity(1),
            recent: RecentBatches::default(),
            marks,
            stored_high_watermark: marks.high_watermark,
            epochs: Epochs::default(),
            producers: Producers::default(),
            aborted: AbortedTransactions::default(),
            snapshot_at: Offset(0),
            unflushed_since: None,
            is_rooted: false,
            last_ticket: Ticket::default(),
            void_through: Ticket::default(),
            stamp: Stamp::default(),
            is_closed: false,
            compacting: Claimed::default(),
            moving: Claimed::default(),
            next_horizon: None,
        }
    }

    /// Makes the files of an empty log. Its first flush makes them durable.
    pub(crate) fn create(blueprint: Blueprint, now: Timestamp) -> Result<Self> {
        let mut log = Self::without_segments(blueprint);
        let (folder, storage) = (&log.folder, log.folder.storage());
        storage.create_dir(&folder.path)?;
        if let Some(id) = log.topic_id {
            storage.write(
                &folder.metadata_path(),
                &folder::encode_topic_id(id),
                Durability::Cached,
            )?;
        }
        log.segments.push(folder.create_segment(Offset(0), now)?);
        Ok(log)
    }

    pub fn partition(&self) -> &TopicPartition {
        &self.partition
    }

    pub fn topic_id(&self) -> Option<TopicId> {
        self.topic_id
    }

    /// Gives the log an id, in place of any that it had. Blocks.
    pub fn adopt_topic_id(&mut self, id: TopicId) -> Result<()> {
        let bytes = folder::encode_topic_id(id);
        self.folder.storage().replace(&self.folder.metadata_path(), &bytes, Durability::Synced)?;
        self.folder.sync()?;
        self.topic_id = Some(id);
        Ok(())
    }

    pub fn dir(&self) -> DirId {
        self.folder.dir.id
    }

    pub fn config(&self) -> &Arc<TopicConfig> {
        &self.config
    }

    pub fn set_config(&mut self, config: Arc<TopicConfig>) {
        self.config = config;
    }

    /// The bytes of all segments.
    pub fn size(&self) -> u64 {
        self.segments.iter().map(|segment| segment.size).sum()
    }

    pub fn checkpoint(&self) -> LogCheckpoint {
        let (dir, partition) = (self.dir(), self.partition.clone());
        LogCheckpoint { dir, partition, stamp: self.stamp, marks: self.marks }
    }

    pub fn start_offset(&self) -> Offset {
        self.marks.start
    }

    pub fn end_offset(&self) -> Offset {
        self.active().end
    }

    pub fn high_watermark(&self) -> Offset {
        self.marks.high_watermark
    }

    /// The high watermark, or an offset past the log's end if a power cut took committed records.
    pub fn known_committed(&self) -> Offset {
        self.high_watermark().max(self.stored_high_watermark)
    }

    /// Every record below this offset is durable.
    pub fn recovery_point(&self) -> Offset {
        self.marks.recovery_point
    }

    /// Every transaction with a record below this offset has a replicated marker.
    pub fn last_stable_offset(&self) -> Offset {
        let unstable = self.producers.first_unstable_offset().unwrap_or(self.high_watermark());
        unstable.clamp(self.start_offset(), self.high_watermark())
    }

    /// Moves the high watermark, as far as the log reaches.
    pub fn set_high_watermark(&mut self, offset: Offset) {
        self.marks.high_watermark = offset.clamp(self.start_offset(), self.end_offset());
        self.producers.replicated_to(self.high_watermark());
    }

    /// Hides the records below `offset`, but none from the high watermark on. The next checkpoint
    /// makes that durable, and retention removes their segments.
    pub fn advance_start_offset(&mut self, offset: Offset) {
        let offset = offset.min(self.high_watermark());
        if offset > self.marks.start {
            self.marks.start = offset;
            self.epochs.remove_before(offset);
        }
    }

    /// Notes that a leader's epoch starts at the log's end.
    pub fn begin_epoch(&mut self, epoch: LeaderEpoch) {
        self.epochs.assign(epoch, self.end_offset());
    }

    pub fn latest_epoch(&self) -> Option<LeaderEpoch> {
        self.epochs.latest()
    }

    pub fn epoch_at(&self, offset: Offset) -> Option<LeaderEpoch> {
        self.epochs.at(offset)
    }

    /// The latest epoch that is no later than `epoch`, and where the one after it starts. An epoch
    /// before all known ones ends where they begin. One after them all has no answer.
    pub fn end_offset_for_epoch(&self, epoch: LeaderEpoch) -> Option<(LeaderEpoch, Offset)> {
        self.epochs.end_of(epoch, self.end_offset())
    }

    pub(crate) fn active(&self) -> &Segment {
        self.segments.last().expect("a log has a segment")
    }

    fn active_mut(&mut self) -> &mut Segment {
        self.segments.last_mut().expect("a log has a segment")
    }

    fn sealed(&self) -> &[Segment] {
        &self.segments[..self.segments.len() - 1]
    }

    /// False once the log is closed, as by a truncation that failed, or its directory is offline.
    pub fn is_usable(&self) -> bool {
        self.check_open().is_ok()
    }

    pub(crate) fn check_open(&self) -> Result<()> {
        if self.is_closed { Err(LogError::Closed) } else { self.folder.dir.check_online() }
    }

    pub(crate) fn next_ticket(&mut self) -> Ticket {
        self.last_ticket.0 += 1;
        self.last_ticket
    }

    /// Whether a job's result is about this log as it is now.
    pub(crate) fn owns(&self, folder: &Arc<Folder>, ticket: Ticket) -> bool {
        Arc::ptr_eq(folder, &self.folder) && ticket > self.void_through
    }

    /// Waits for the job at work and cancels those that are not, so that the files are the log's
    /// alone until it hands out another.
    fn void_jobs(&mut self) -> Result<()> {
        self.void_through = self.last_ticket;
        self.folder.work().void_through = self.last_ticket;
        self.adopt_swap();
        self.folder.remove_doomed()
    }

    /// Gives up the directory, which is about to be renamed. Blocks.
    pub(crate) fn abandon(&mut self) -> Result<()> {
        self.is_closed = true;
        self.void_jobs()?;
        self.segments.iter().try_for_each(Segment::retire)
    }
}
