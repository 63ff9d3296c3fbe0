//! One partition's log.
//!
//! [`Log`] owns the parts below and calls them in the right order. Each part keeps its own state
//! and rules, and none of them knows `Log`.

mod append;
mod flush;
mod range;
mod read;
mod recovery;
mod relocation;
mod retention;
mod roll;
mod search;
mod segment_starts;
mod truncate;
mod visible;

use std::io::IoSlice;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use append::Appended;
use append::LeaderAppend;
use fastrand::Rng;
use flush::FlushState;
pub use flush::{Flush, FlushScope, Flushed};
use klamm_config::TopicConfig;
use klamm_protocol::records::{BatchHeader, Marker, TxnProtocol, ValidBatch};
use klamm_protocol::{
    LeaderEpoch, Offset, ProducerEpoch, ProducerId, Timestamp, TopicId, TopicPartition,
};
pub use range::FileRange;
pub use read::{PendingRead, ReadLimit};
use recovery::{BeforeTruncation, Recovered};
pub(crate) use relocation::is_whole_copy;
pub use relocation::{Move, MoveStep, Moved};
pub use retention::Deletion;
use roll::RollRules;
pub use search::{TimeSearch, TimestampOffset};
pub use segment_starts::SegmentStarts;
use truncate::{Truncated, Truncation};
use visible::VisibleRange;

use crate::compaction::{Cleaner, CleanerView, Compaction, Preparation, Urgency};
use crate::damage::kept_appends;
use crate::derived::DerivedState;
use crate::dir::{CheckpointOffsets, CheckpointVersion, DirId, LastStop, LogCheckpoint, Writer};
use crate::epochs::KnownEpochs;
use crate::error::{Context, LogError, Result};
use crate::journal::{JournalCursor, SyncNeed};
use crate::partition_dir::{InProgress, Jobs, PartitionDir};
use crate::producers::{
    AbortedTransactions, ActiveProducer, AppendOrigin, VerificationGuard, snapshot,
};
use crate::segment::{Segment, Segments, Snapshot};

/// Its offsets are in this order: log start, last stable, high watermark, log end. The recovery
/// point, below which it is durable, is at most the log end offset.
pub struct Log {
    dir: Arc<PartitionDir>,
    partition: TopicPartition,
    topic_id: Option<TopicId>,
    config: Arc<TopicConfig>,
    segments: Segments,
    derived: DerivedState,
    /// From this offset on, the epochs have been derived from the batches.
    epochs_from: Offset,
    visible: VisibleRange,
    flushes: FlushState,
    journal: JournalCursor,
    cleaner: Cleaner,
    jobs: Jobs,
    moving: InProgress,
    checkpoint_version: CheckpointVersion,
    is_closed: bool,
}

/// What is known of a log before its segments are read.
#[derive(Clone)]
pub(crate) struct LogSpec {
    pub(crate) dir: Arc<PartitionDir>,
    pub(crate) partition: TopicPartition,
    pub(crate) topic_id: Option<TopicId>,
    pub(crate) config: Arc<TopicConfig>,
    pub(crate) offsets: CheckpointOffsets,
}

/// Opening and closing.
impl Log {
    /// Makes the files of an empty log, and registers it. The journal's next sync makes the log durable.
    pub(crate) fn create(spec: LogSpec, now: Timestamp) -> Result<Self> {
        let log_dir = spec.dir.log_dir();
        let checkpoint_version = log_dir.checkpoints().register(&spec.partition, spec.offsets)?;
        let created = spec.dir.create(spec.topic_id);
        let first = created.and_then(|()| spec.dir.create_segment(Offset(0), now));
        let first = first.inspect_err(|_| log_dir.checkpoints().unregister(&spec.partition))?;
        let empty = Recovered {
            segments: Segments::new(first),
            derived: DerivedState::default(),
            offsets: spec.offsets,
            snapshot_offset: Offset(0),
            epochs_from: Offset(0),
            has_kept_appends: false,
        };
        let mut log = Self { checkpoint_version, ..Self::new(spec, empty, now) };
        log.journal.on_create(log.dir.log_dir().journal(), &log.partition.topic);
        Ok(log)
    }

    /// Loads a log from its files. [`register`](Self::register) must follow. Blocks.
    pub(crate) fn load(spec: LogSpec, last_stop: LastStop, now: Timestamp) -> Result<Self> {
        let recovered =
            recovery::recover(&spec.dir, &spec.config, spec.offsets, last_stop, None, now)?;
        let has_kept_appends = recovered.has_kept_appends;
        let mut log = Self::new(spec, recovered, now);
        if last_stop == LastStop::Clean {
            log.flushes.mark_dir_durable();
        }
        if has_kept_appends {
            let kept = kept_appends::read(&log.dir)?.unwrap_or_default();
            log.replay(&kept_appends::parse(&kept), now)?;
            log.flush_now(FlushScope::Everything)?;
            kept_appends::remove(&log.dir)?;
        }
        Ok(log)
    }

    /// Loads a log that was damaged, in a directory that is in use. Blocks.
    pub(crate) fn reload(spec: LogSpec, now: Timestamp) -> Result<Self> {
        let mut log = Self::load(spec, LastStop::Unclean, now)?;
        log.leave_journal()?;
        log.journal = JournalCursor::new(log.topic_id, &log.partition, log.end_offset());
        log.checkpoint_version =
            log.dir.log_dir().lower_checkpoints(&log.partition, log.checkpoint_offsets())?;
        log.catch_up_with_start()?;
        Ok(log)
    }

    /// Empties a loaded log whose start offset was saved before its records were. Blocks.
    pub(crate) fn catch_up_with_start(&mut self) -> Result<()> {
        let start = self.start_offset();
        if start > self.end_offset() { self.restart_at(start) } else { Ok(()) }
    }

    /// Leaves all that a log that has failed has in its own files, and gives its directory. Blocks.
    pub(crate) fn into_dir(mut self) -> Result<Arc<PartitionDir>> {
        let log_dir = self.dir.log_dir().clone();
        log_dir.must_finish(|| {
            self.cancel_jobs()?;
            // A truncation that failed has flushed the log, and its files may now be shorter.
            if !self.is_closed {
                // A flush of its own files could fail on the damage.
                let path = self.dir.path();
                self.dir.storage().disk.sync_all(path).context("flush", path)?;
                self.flushes = FlushState::new(self.end_offset(), Offset(0));
                log_dir.checkpoints().raise(&self.checkpoint());
            }
            log_dir.save_checkpoints()?;
            self.forget_journal();
            log_dir.sync_journal()
        })?;
        let dir = self.dir.reopened();
        dir.inventory().update(|inventory| *inventory = self.dir.inventory().get());
        log_dir.must_finish(|| dir.inventory().save())?;
        Ok(dir)
    }

    fn new(spec: LogSpec, recovered: Recovered, now: Timestamp) -> Self {
        let Recovered { segments, mut derived, offsets, snapshot_offset, epochs_from, .. } =
            recovered;
        let end = segments.end_offset();
        let visible = VisibleRange::new(offsets.start, offsets.high_watermark, end);
        derived.producers.replicated_to(visible.high_watermark());
        let mut flushes = FlushState::new(offsets.recovery_point, snapshot_offset);
        if end > offsets.recovery_point {
            flushes.start_interval(now);
        }
        Self {
            jobs: Jobs::new(spec.dir.clone()),
            journal: JournalCursor::new(spec.topic_id, &spec.partition, offsets.recovery_point),
            dir: spec.dir,
            partition: spec.partition,
            topic_id: spec.topic_id,
            config: spec.config,
            segments,
            derived,
            epochs_from,
            visible,
            flushes,
            cleaner: Cleaner::new(offsets.first_dirty),
            moving: InProgress::default(),
            checkpoint_version: CheckpointVersion::default(),
            is_closed: false,
        }
    }

    /// Gives a loaded log its entries in the checkpoint files.
    pub(crate) fn register(&mut self) -> Result<()> {
        let checkpoints = self.dir.log_dir().checkpoints();
        self.checkpoint_version =
            checkpoints.register(&self.partition, self.checkpoint_offsets())?;
        Ok(())
    }

    /// Writes what the next start needs to load the log without reading it. Blocks, but an idle log
    /// touches no file, and a busy one leaves its syncs to [`mark_clean_stop`].
    ///
    /// [`mark_clean_stop`]: crate::LogDirs::mark_clean_stop
    pub fn close(&mut self) -> Result<()> {
        if self.is_closed {
            return Ok(());
        }
        self.check_open()?;
        self.cancel_jobs()?;
        self.flush_now(if self.dir.is_link() {
            FlushScope::Everything
        } else {
            FlushScope::Sealed
        })?;
        self.is_closed = true;
        self.segments.seal_active(None);
        self.flushes.save_active(&self.dir, &self.segments, &self.derived)?;
        self.dir.log_dir().checkpoints().mark_closed(&self.checkpoint(), self.end_offset());
        Ok(())
    }

    /// Closes the log without saving anything, and renames its directory. Blocks.
    pub(crate) fn close_and_rename(&mut self, new_path: &Path) -> Result<()> {
        self.is_closed = true;
        self.cancel_jobs()?;
        self.segments.pin_those_in_use()?;
        self.dir.storage().rename(self.dir.path(), new_path)
    }

    /// False once the log is closed, as by a truncation that failed, or its directory is offline.
    pub fn is_usable(&self) -> bool {
        self.check_open().is_ok()
    }

    fn check_open(&self) -> Result<()> {
        if self.is_closed { Err(LogError::Closed) } else { self.dir.log_dir().check_online() }
    }

    /// After this, only the log itself changes its files, until it hands out another job. Blocks.
    fn cancel_jobs(&mut self) -> Result<()> {
        self.jobs.cancel_all();
        self.apply_swap();
        self.dir.delete_queued_segments()
    }
}

/// Identity and settings.
impl Log {
    pub fn partition(&self) -> &TopicPartition {
        &self.partition
    }

    pub fn topic_id(&self) -> Option<TopicId> {
        self.topic_id
    }

    /// Gives the log an id, in place of any that it had. Blocks.
    pub fn adopt_topic_id(&mut self, id: TopicId) -> Result<()> {
        self.leave_journal()?;
        self.dir.replace_topic_id(id)?;
        self.topic_id = Some(id);
        self.journal = JournalCursor::new(self.topic_id, &self.partition, self.end_offset());
        Ok(())
    }

    pub fn dir(&self) -> DirId {
        self.dir.log_dir().id()
    }

    pub fn config(&self) -> &Arc<TopicConfig> {
        &self.config
    }

    pub fn set_config(&mut self, config: Arc<TopicConfig>) {
        self.config = config;
    }

    /// The bytes of all segments.
    pub fn size(&self) -> u64 {
        self.segments.size()
    }

    #[cfg(test)]
    pub(crate) fn segments(&self) -> &Segments {
        &self.segments
    }

    #[cfg(test)]
    pub(crate) fn partition_dir(&self) -> &PartitionDir {
        &self.dir
    }
}

/// Offsets and leader epochs.
impl Log {
    pub fn start_offset(&self) -> Offset {
        self.visible.start()
    }

    pub fn end_offset(&self) -> Offset {
        self.segments.end_offset()
    }

    pub fn high_watermark(&self) -> Offset {
        self.visible.high_watermark()
    }

    /// The high watermark, or an offset past the log's end if a power cut took committed records.
    pub fn known_committed(&self) -> Offset {
        self.visible.known_committed()
    }

    /// Every record below this offset is synced, and survives a power cut. A finished flush
    /// raises it, and a truncation lowers it.
    pub fn recovery_point(&self) -> Offset {
        self.flushes.recovery_point()
    }

    /// Every transaction with a record below this offset has a replicated marker.
    pub fn last_stable_offset(&self) -> Offset {
        self.visible.last_stable_offset(self.derived.producers.first_unstable_offset())
    }

    /// Moves the high watermark, as far as the log reaches. The records below it must have had the
    /// syncs that they [need](Self::take_sync_need).
    pub fn set_high_watermark(&mut self, offset: Offset) {
        self.visible.set_high_watermark(offset, self.end_offset());
        self.derived.producers.replicated_to(self.high_watermark());
    }

    /// Hides the records below `offset`, but none from the high watermark on. The next checkpoint
    /// makes that durable, and retention removes their segments.
    pub fn advance_start_offset(&mut self, offset: Offset) {
        if self.visible.advance_start(offset) {
            self.derived.epochs.remove_before(self.start_offset());
        }
    }

    pub fn checkpoint(&self) -> LogCheckpoint {
        let partition = self.partition.clone();
        LogCheckpoint::new(
            self.dir(),
            partition,
            self.checkpoint_version,
            self.checkpoint_offsets(),
        )
    }

    fn checkpoint_offsets(&self) -> CheckpointOffsets {
        CheckpointOffsets {
            recovery_point: self.recovery_point(),
            high_watermark: self.high_watermark(),
            start: self.start_offset(),
            first_dirty: self.cleaner.first_dirty(),
        }
    }

    /// Notes that a leader's epoch starts at the log's end.
    pub fn begin_epoch(&mut self, epoch: LeaderEpoch) {
        self.derived.epochs.assign(epoch, self.end_offset());
    }

    pub fn latest_epoch(&self) -> Option<LeaderEpoch> {
        self.derived.epochs.latest()
    }

    pub(crate) fn known_epochs(&self) -> KnownEpochs {
        self.derived.epochs.known_in(self.epochs_from..self.end_offset())
    }

    pub fn epoch_at(&self, offset: Offset) -> Option<LeaderEpoch> {
        self.derived.epochs.at(offset)
    }

    /// The latest epoch that is no later than `epoch`, and where the one after it starts. An epoch
    /// before all known ones ends where they begin. One after them all has no answer.
    pub fn end_offset_for_epoch(&self, epoch: LeaderEpoch) -> Option<(LeaderEpoch, Offset)> {
        self.derived.epochs.end_of(epoch, self.end_offset())
    }
}

/// Appends.
impl Log {
    /// Gives offsets to the first of `batches`, and to as many after it as need no check of their
    /// own, and writes those with one call. A duplicate gets the offsets of its first copy.
    pub fn append_as_leader(
        &mut self,
        batches: &mut [ValidBatch],
        epoch: LeaderEpoch,
        origin: AppendOrigin,
        now: Timestamp,
    ) -> Result<Vec<Appended>> {
        self.check_open()?;
        let Some(first) = batches.first_mut() else { return Ok(Vec::new()) };
        let size = first.header().size() as u64;
        // A coordinator has already acted on its batch, so a marker or a commit is never too large.
        if size > self.config.segment_bytes && origin != AppendOrigin::Coordinator {
            return Err(LogError::LargerThanSegment { size, max: self.config.segment_bytes });
        }
        let append = LeaderAppend::new(epoch, self.config.message_timestamp_type, now);
        let producers = &self.derived.producers;
        if let Some(original) = producers.check(first.header(), first.as_marker(), origin)? {
            return Ok(vec![append.duplicate_of(original)]);
        }
        let writer = if origin == AppendOrigin::Client { Writer::Producer } else { Writer::Broker };
        let old_end = self.end_offset();
        append.assign(first, old_end);
        self.roll_for(first.header(), now)?;
        let count = append.assign_following(batches, &self.roll_rules());
        let batches = &batches[..count];
        let pieces = batches.iter().flat_map(ValidBatch::slices);
        self.dir.log_dir().space().take(writer, pieces.clone().map(<[u8]>::len).sum())?;
        self.write(&mut Vec::from_iter(pieces.clone().map(IoSlice::new)), now)?;
        for batch in batches {
            self.track(batch.header(), batch.as_marker());
        }
        self.tell_journal(old_end, pieces);
        Ok(batches.iter().map(|batch| append.appended(batch.header())).collect())
    }

    /// Writes the whole batches of a fetch. Those of an epoch after `fetch_epoch` are left out: the
    /// leader may have been truncated since this log was checked against it.
    pub fn append_as_follower(
        &mut self,
        bytes: &[u8],
        fetch_epoch: LeaderEpoch,
        now: Timestamp,
    ) -> Result<()> {
        self.check_open()?;
        let writer = if self.partition.topic.is_internal() { Writer::Broker } else { Writer::Copy };
        self.dir.log_dir().space().take(writer, bytes.len())?;
        // A leader's log may start inside a batch, which the leader then sends whole.
        if self.start_offset() == self.end_offset()
            && let Some(first) = append::parsed(bytes).next()
            && first.header().base_offset() < self.end_offset()
            && first.header().last_offset() >= self.end_offset()
        {
            first.check_crc()?;
            self.restart_at(first.header().base_offset())?;
        }
        self.append_stored(append::check_fetched(bytes, self.end_offset(), fetch_epoch)?, now)
    }

    /// Writes batches that have their offsets already, which follow the log's end.
    fn append_stored(&mut self, mut rest: &[u8], now: Timestamp) -> Result<()> {
        while let Some(first) = append::parsed(rest).next() {
            let old_end = self.end_offset();
            self.roll_for(first.header(), now)?;
            let (fitting, later) = append::split_fitting(rest, &self.roll_rules());
            self.write(&mut [IoSlice::new(fitting)], now)?;
            for batch in append::parsed(fitting) {
                self.track(batch.header(), batch.marker());
            }
            self.tell_journal(old_end, [fitting].into_iter());
            rest = later;
        }
        Ok(())
    }

    fn write(&mut self, slices: &mut [IoSlice<'_>], now: Timestamp) -> Result<()> {
        self.segments.write(slices, now)?;
        self.flushes.start_interval(now);
        Ok(())
    }

    /// Accounts for a batch that has just been written.
    fn track(&mut self, batch: &BatchHeader, marker: Option<Marker>) {
        self.segments.track(batch, &self.config);
        self.derived.apply(batch, marker);
    }

    fn roll_rules(&self) -> RollRules<'_> {
        RollRules::new(self.segments.active(), &self.config, &self.partition)
    }

    /// Starts a new segment if `batch` needs one.
    fn roll_for(&mut self, batch: &BatchHeader, now: Timestamp) -> Result<()> {
        match self.roll_rules().new_base(batch, now) {
            Some(base) => self.roll(base, now),
            None => Ok(()),
        }
    }

    pub(crate) fn roll(&mut self, base: Offset, now: Timestamp) -> Result<()> {
        let next = self.dir.create_segment(base, now)?;
        let bytes = snapshot::encode(&self.derived.producers).into();
        self.segments.seal_active(Some(Snapshot { offset: base, bytes }));
        self.segments.push(next);
        Ok(())
    }
}

/// Reads.
impl Log {
    /// Reads the batch that holds `from`, or else the next, and those after it that end by `upto`.
    pub fn read(&self, from: Offset, upto: Offset, limit: ReadLimit) -> Result<PendingRead> {
        self.check_open()?;
        let (start, end) = (self.start_offset(), self.end_offset());
        if from < start || from > end {
            return Err(LogError::OutOfRange { offset: from, start, end });
        }
        Ok(PendingRead::new(&self.segments, self.known_epochs(), from, upto, limit))
    }

    /// The result may be at or above the high watermark.
    pub fn search_time(&self, target: Timestamp) -> TimeSearch {
        TimeSearch::new(&self.segments, self.known_epochs(), self.start_offset(), target)
    }

    /// Searches for the first record with the greatest timestamp.
    pub fn search_max_timestamp(&self) -> TimeSearch {
        TimeSearch::for_max_timestamp(&self.segments, self.known_epochs(), self.start_offset())
    }

    pub fn segment_starts(&self) -> SegmentStarts {
        SegmentStarts::new(self.dir.storage(), &self.segments, self.start_offset())
    }
}

/// Producers and their transactions.
impl Log {
    /// Take this together with the read that it is for, with no append between the two.
    pub fn aborted_transactions(&self) -> AbortedTransactions {
        self.derived.aborted.clone()
    }

    pub fn active_producers(&self) -> Vec<ActiveProducer> {
        self.derived.producers.describe()
    }

    pub fn expire_producers(&mut self, now: Timestamp, max_age: Duration) {
        self.derived.producers.expire(now, max_age);
    }

    /// Whether a producer has a transaction open here, at this very epoch.
    pub fn has_open_transaction(&self, producer: ProducerId, epoch: ProducerEpoch) -> bool {
        self.derived.producers.is_ongoing(producer, epoch)
    }

    /// Returns a guard if `batch` would open a transaction, which its coordinator must confirm.
    pub fn begin_verification(
        &mut self,
        batch: &BatchHeader,
        protocol: TxnProtocol,
        now: Timestamp,
    ) -> Option<VerificationGuard> {
        self.derived.producers.begin_verification(batch, protocol, now)
    }

    /// Refuses a batch that would open a transaction, unless no marker has come since `guard` was
    /// issued. Call it right before the batch is appended, with no other append between the two.
    pub fn check_verified(
        &self,
        batch: &BatchHeader,
        guard: Option<&VerificationGuard>,
    ) -> Result<()> {
        Ok(self.derived.producers.check_verified(batch, guard)?)
    }

    /// Refuses a batch that [`Self::append_as_leader`] would refuse now for its producer's state.
    pub fn check_producer(&self, batch: &ValidBatch, origin: AppendOrigin) -> Result<()> {
        self.derived.producers.check(batch.header(), batch.as_marker(), origin)?;
        Ok(())
    }
}

/// Flushes.
impl Log {
    /// Whether a segment has been sealed and still waits for its flush.
    pub fn has_unflushed_segments(&self) -> bool {
        self.segments.has_unflushed()
    }

    /// What has to be synced before the appends since the last call may be acknowledged.
    pub fn take_sync_need(&mut self, now: Timestamp) -> SyncNeed {
        let end = self.end_offset();
        if self.config.syncs_every_write() {
            // Not every record has gone to the journal: the topic's settings may have changed.
            self.journal.cover(end);
            return self.journal.take_need();
        }
        let mut need = self.journal.take_need();
        need.flush |= self.flushes.is_due(end, &self.config, now);
        need
    }

    /// `None` if there is nothing to do.
    pub fn begin_flush(&mut self, scope: FlushScope) -> Option<Flush> {
        if scope == FlushScope::Everything {
            self.flushes.end_interval();
            self.journal.on_flush_begun();
        }
        if self.is_closed {
            return None;
        }
        self.flushes.prepare(scope, &self.segments, &self.derived, &mut self.jobs)
    }

    pub fn finish_flush(&mut self, flushed: Flushed) {
        self.flushes.finish(flushed, &mut self.segments, &mut self.derived.epochs, &self.jobs);
        self.journal.on_flushed(self.recovery_point());
    }

    /// Blocks.
    pub(crate) fn flush_now(&mut self, scope: FlushScope) -> Result<()> {
        if let Some(flush) = self.begin_flush(scope) {
            self.finish_flush(flush.run()?);
        }
        Ok(())
    }
}

/// The directory's journal.
impl Log {
    fn tell_journal<'a>(
        &mut self,
        old_end: Offset,
        pieces: impl Iterator<Item = &'a [u8]> + Clone,
    ) {
        let journal = self.dir.log_dir().journal();
        if !self.config.syncs_every_write() {
            self.journal.mark_unsynced(journal);
        } else if !self.dir.is_link() {
            self.journal.on_synced_append(journal, (old_end, self.segments.end_offset()), pieces);
        }
    }

    /// Voids the log's entries, from the journal's next sync on. Says whether it had any.
    pub(crate) fn forget_journal(&mut self) -> bool {
        self.journal.forget(self.dir.log_dir().journal())
    }

    /// Makes the log durable in its own files, and voids its entries durably. Blocks.
    fn leave_journal(&mut self) -> Result<()> {
        self.flush_now(FlushScope::Everything)?;
        if !self.flushes.is_dir_durable() {
            // An empty log has had nothing to flush.
            self.dir.sync_name_and_topic_id()?;
            self.dir.sync()?;
        }
        if self.forget_journal() { self.dir.log_dir().sync_journal() } else { Ok(()) }
    }

    /// Appends those of a journal's `appends` that a loaded log has lost. Blocks.
    pub(crate) fn replay(&mut self, appends: &[(Offset, &[u8])], now: Timestamp) -> Result<()> {
        let loaded_end = self.end_offset();
        for &(old_end, batches) in appends {
            if old_end > self.end_offset() {
                // The flush that these batches followed never ended, so none of them has counted.
                break;
            }
            self.append_stored(append::from_offset(batches, self.end_offset()), now)?;
        }
        let end = self.end_offset();
        if end > loaded_end {
            tracing::info!("Restored {} from offset {loaded_end} to {end}", self.partition);
            self.derived.epochs.remove_before(self.start_offset());
            if self.start_offset() <= end {
                self.set_high_watermark(self.known_committed());
            }
        }
        Ok(())
    }

    /// Has the next sync of its file system cover all that a loaded log holds above its recovery
    /// point. After a failed sync the kernel keeps the pages, and takes them for written. Blocks.
    pub(crate) fn prepare_for_sync(&mut self) -> Result<()> {
        let from = self.recovery_point();
        for segment in self.segments.iter().filter(|segment| segment.end > from) {
            let (start, _) = truncate::boundary(segment, from.max(segment.base))?;
            segment.file.rewrite(start..segment.size)?;
        }
        if self.dir.is_link() { self.flush_now(FlushScope::Everything) } else { Ok(()) }
    }

    /// Joins a loaded log to the new journal. `is_synced` says that its whole disk has been synced.
    pub(crate) fn join_journal(&mut self, is_synced: bool) {
        let end = self.end_offset();
        let synced_to = if is_synced { end } else { self.recovery_point() };
        self.journal = JournalCursor::new(self.topic_id, &self.partition, synced_to);
        let journal = self.dir.log_dir().journal();
        if !is_synced && !self.flushes.is_dir_durable() && synced_to == Offset(0) {
            self.journal.on_create(journal, &self.partition.topic);
        }
        if synced_to < end {
            self.journal.mark_unsynced(journal);
        }
    }
}

/// Truncation and retention.
impl Log {
    /// Removes every batch with an offset of `target` or more. Blocks, if there is any.
    pub fn truncate_to(&mut self, target: Offset) -> Result<()> {
        self.check_open()?;
        if target >= self.end_offset() {
            self.derived.epochs.remove_from(self.end_offset());
            return Ok(());
        }
        if target < self.segments[0].base {
            return self.restart_at(target);
        }
        self.truncate_and_recover(|truncation| truncation.truncate_to(target))
    }

    /// Removes everything, and starts the log again at `offset`. Blocks.
    pub fn restart_at(&mut self, offset: Offset) -> Result<()> {
        self.check_open()?;
        self.truncate_and_recover(|truncation| truncation.restart_at(offset))
    }

    /// If this fails once files may have changed, the log stays closed.
    fn truncate_and_recover(
        &mut self,
        truncate: impl FnOnce(&Truncation<'_>) -> Result<Truncated>,
    ) -> Result<()> {
        self.cancel_jobs()?;
        self.leave_journal()?;
        self.is_closed = true;
        let Truncated { offsets, checkpoint_version, kept_segments } = truncate(&Truncation::new(
            &self.dir,
            &self.partition,
            &self.segments,
            self.checkpoint_offsets(),
        ))?;
        let now = self.segments.active().modified;
        let (kept, epochs) = (&self.segments[..kept_segments], self.known_epochs());
        let before = Some(BeforeTruncation { kept, epochs });
        let recovered =
            recovery::recover(&self.dir, &self.config, offsets, LastStop::Unclean, before, now)?;
        let spec = LogSpec {
            dir: self.dir.clone(),
            partition: self.partition.clone(),
            topic_id: self.topic_id,
            config: self.config.clone(),
            offsets,
        };
        let before = std::mem::replace(self, Self::new(spec, recovered, now));
        // The cancelled jobs keep their numbers, so that no new job is taken for one of them.
        self.jobs = before.jobs;
        self.checkpoint_version = checkpoint_version;
        Ok(())
    }

    /// Moves the log's start past the segments that have expired, and takes them out.
    ///
    /// A segment stays on disk until it is flushed, since the snapshot after it holds the state of
    /// its producers. An expired active segment is rolled, so a later call removes it. No segment
    /// is taken out during a compaction.
    pub fn apply_retention(&mut self, now: Timestamp) -> Result<Option<Deletion>> {
        self.check_open()?;
        // In this order, a compaction that has ended cannot have left a swap that is not applied.
        let is_compacting = self.cleaner.is_running();
        self.apply_swap();
        let expired = retention::count_expired(&self.segments, &self.visible, &self.config, now);
        if expired == self.segments.len() {
            self.roll(self.end_offset(), now)?;
        }
        self.advance_start_offset(self.segments[expired].base);
        let count = expired.min(self.segments.count_flushed());
        if count > 0 && !is_compacting {
            self.dir.queue_deletion(self.segments.remove_oldest(count));
            let first = self.segments[0].base;
            self.derived.aborted.remove_before(first);
            tracing::info!("Deleting the records of {} before offset {first}", self.partition);
        }
        Ok(Deletion::of_queued_segments(&self.dir))
    }
}

/// Compaction.
impl Log {
    /// `None` unless the topic's settings call for a pass now, and one can begin.
    pub fn compaction_urgency(&self, now: Timestamp) -> Option<Urgency> {
        if !self.may_compact() {
            return None;
        }
        self.cleaner.urgency(&self.cleaner_view(now))
    }

    /// Rolls an active segment that `max.compaction.lag.ms` will wait for no longer.
    pub fn roll_if_overdue(&mut self, now: Timestamp) -> Result<()> {
        if self.may_compact() && self.cleaner_view(now).must_roll() {
            self.roll(self.end_offset(), now)?;
        }
        Ok(())
    }

    /// Begins a pass, if one is called for, that keeps its keys in at most `memory` bytes.
    pub fn begin_compaction(
        &mut self,
        now: Timestamp,
        memory: usize,
        rng: &mut Rng,
    ) -> Option<Compaction> {
        self.compaction_urgency(now)?;
        self.apply_swap();
        let filter = self.cleaner.filter(&self.cleaner_view(now), &self.derived, memory, rng);
        let job = self.jobs.begin();
        // This flush may never run, so the time that `flush.ms` limits goes on.
        let scope = FlushScope::Everything;
        let flush = self.flushes.prepare(scope, &self.segments, &self.derived, &mut self.jobs);
        let preparation = Preparation { checkpoint: self.checkpoint(), flush };
        Some(self.cleaner.begin(job, self.config.clone(), preparation, filter, &self.segments))
    }

    /// Applies what the job's last step did, and readies the next. Says whether there is one.
    pub fn advance_compaction(&mut self, compaction: &mut Compaction) -> bool {
        compaction.close_in_next_step(self.apply_swap());
        if !self.jobs.is_current(compaction.job()) {
            return false;
        }
        if !self.may_compact() {
            compaction.stop();
        }
        self.cleaner.advance(compaction, &self.segments, &self.config)
    }

    fn may_compact(&self) -> bool {
        self.config.cleanup_policy.compact && self.is_usable() && !self.moving.get()
    }

    fn cleaner_view(&self, now: Timestamp) -> CleanerView<'_> {
        CleanerView {
            segments: &self.segments,
            config: &self.config,
            start_offset: self.start_offset(),
            last_stable_offset: self.last_stable_offset(),
            now,
        }
    }

    /// Makes the segments in memory match a swap on disk, if there has been one. Returns the old
    /// segments: dropping them frees their blocks, which waits for the disk.
    fn apply_swap(&mut self) -> Vec<Segment> {
        let Some(swap) = self.dir.take_swap() else { return Vec::new() };
        self.derived.aborted.replace(swap.offsets, swap.aborted);
        self.segments.replace(swap.replaced_count, swap.segment)
    }
}

/// Moves to another log directory.
impl Log {
    /// `copy` is the `-future` directory, and `deleted_name` what the original will be renamed to.
    pub(crate) fn begin_move(&mut self, copy: Arc<PartitionDir>, deleted_name: &str) -> Move {
        let partition = self.partition.clone();
        Move::new(self.jobs.begin(), self.moving.begin(), partition, copy, deleted_name)
    }

    pub fn advance_move(&self, relocation: &mut Move) -> MoveStep {
        relocation.set_flushed_below(self.segments[self.segments.count_flushed()].base);
        if !self.jobs.is_current(relocation.job()) {
            MoveStep::Abandon
        } else if self.cleaner.is_running() {
            MoveStep::Wait
        } else if relocation.has_caught_up() {
            MoveStep::Finish
        } else {
            MoveStep::Copy
        }
    }

    /// Copies what is left, and makes the copy the log. Blocks.
    pub fn finish_move(&mut self, mut relocation: Move) -> Result<Moved> {
        self.checkpoint_version = match self.commit_move(&mut relocation) {
            Ok(version) => version,
            Err(error) => {
                relocation.fail_dir_on(&error);
                relocation.abandon();
                // In place of any flush that the attempt cancelled.
                let flushed = self.flush_now(FlushScope::Everything);
                flushed.inspect_err(|error| self.dir.log_dir().fail_on(error))?;
                return Err(error);
            }
        };
        let moved = relocation.sync_commit()?;
        moved.inventory().update(|inventory| *inventory = self.dir.inventory().get());
        self.dir = moved;
        self.jobs = Jobs::new(self.dir.clone());
        self.segments.move_to(self.dir.storage(), self.dir.path());
        self.flushes.mark_dir_durable();
        self.journal = JournalCursor::new(self.topic_id, &self.partition, self.end_offset());
        relocation.promote_copy(&self.dir)
    }

    /// The steps of a move that can fail and leave the log serving where it is.
    fn commit_move(&mut self, relocation: &mut Move) -> Result<CheckpointVersion> {
        self.check_open()?;
        if self.advance_move(relocation) != MoveStep::Finish {
            return Err(LogError::Truncated);
        }
        self.cancel_jobs()?;
        self.leave_journal()?;
        relocation.copy_the_rest()?;
        self.segments.pin_those_in_use()?;
        relocation.commit(self.checkpoint_offsets())
    }
}
