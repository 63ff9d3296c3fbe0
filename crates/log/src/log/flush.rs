//! How much of a log is durable, and the job that makes more of it so.

use std::sync::Arc;

use klamm_config::TopicConfig;
use klamm_protocol::{Offset, Timestamp};

use crate::derived::DerivedState;
use crate::epochs::{Epochs, EpochsVersion};
use crate::error::Result;
use crate::partition_dir::{Job, Jobs, ListedSegment, PartitionDir};
use crate::producers::{AbortedTransactions, snapshot};
use crate::segment::{Segment, Segments};
use crate::storage::names::FileKind;
use crate::storage::{LogFile, SyncMode};

/// What a flush covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlushScope {
    /// The segments before the active one, with their indexes and snapshots.
    Sealed,
    /// Those, and the active segment's records.
    Everything,
}

pub(super) struct FlushState {
    /// Every record below it is synced in its segment.
    recovery_point: Offset,
    /// The offset of the latest producer snapshot on disk.
    snapshot_offset: Offset,
    /// When the oldest record that no flush covers was appended.
    unflushed_since: Option<Timestamp>,
    /// Whether the partition's directory, and the names in it, are known to be durable.
    is_dir_durable: bool,
}

/// Run it without holding the log, and hand the result to
/// [`Log::finish_flush`](crate::Log::finish_flush).
#[must_use]
pub struct Flush {
    sealed: Vec<Segment>,
    aborted: AbortedTransactions,
    active: Option<Arc<LogFile>>,
    /// The text of `leader-epoch-checkpoint`, if that has changed.
    epochs: Option<String>,
    epochs_from: Offset,
    is_dir_durable: bool,
    result: Flushed,
}

#[must_use]
pub struct Flushed {
    job: Job,
    /// Every segment before this base offset is flushed.
    active_base: Offset,
    recovery_point: Offset,
    epochs: Option<EpochsVersion>,
}

impl FlushState {
    pub(super) fn new(recovery_point: Offset, snapshot_offset: Offset) -> Self {
        Self { recovery_point, snapshot_offset, unflushed_since: None, is_dir_durable: false }
    }

    pub(super) fn recovery_point(&self) -> Offset {
        self.recovery_point
    }

    pub(super) fn is_dir_durable(&self) -> bool {
        self.is_dir_durable
    }

    pub(super) fn mark_dir_durable(&mut self) {
        self.is_dir_durable = true;
    }

    /// Starts the time that `flush.ms` limits, unless it already runs.
    pub(super) fn start_interval(&mut self, now: Timestamp) {
        self.unflushed_since.get_or_insert(now);
    }

    pub(super) fn end_interval(&mut self) {
        self.unflushed_since = None;
    }

    /// Whether a log that acknowledges from the page cache has reached one of its limits.
    pub(super) fn is_due(&self, end: Offset, config: &TopicConfig, now: Timestamp) -> bool {
        end - self.recovery_point >= config.flush_messages
            || self.unflushed_since.is_some_and(|since| now.since(since) >= config.flush)
    }

    /// `None` if everything in `scope` is durable.
    pub(super) fn prepare(
        &self,
        scope: FlushScope,
        segments: &Segments,
        derived: &DerivedState,
        jobs: &mut Jobs,
    ) -> Option<Flush> {
        let active = segments.active();
        let with_active = scope == FlushScope::Everything && active.end > self.recovery_point;
        if !with_active && !segments.has_unflushed() {
            return None;
        }
        let (epochs, epochs_version) = derived.epochs.unsaved(active.end).unzip();
        Some(Flush {
            sealed: segments.unflushed().to_vec(),
            aborted: derived.aborted.clone(),
            active: with_active.then(|| active.file.clone()),
            epochs,
            epochs_from: derived.epochs.matches_batches_from(),
            is_dir_durable: self.is_dir_durable,
            result: Flushed {
                job: jobs.begin(),
                active_base: active.base,
                recovery_point: if with_active { active.end } else { active.base },
                epochs: epochs_version,
            },
        })
    }

    /// Ignores a flush that was cancelled, since the log has changed under it.
    pub(super) fn finish(
        &mut self,
        flushed: Flushed,
        segments: &mut Segments,
        epochs: &mut Epochs,
        jobs: &Jobs,
    ) {
        if !jobs.is_current(&flushed.job) {
            return;
        }
        if let Some(offset) = segments.mark_flushed_below(flushed.active_base) {
            self.snapshot_offset = self.snapshot_offset.max(offset);
        }
        if let Some(version) = flushed.epochs {
            epochs.mark_saved(version);
        }
        self.recovery_point = self.recovery_point.max(flushed.recovery_point);
        self.is_dir_durable = true;
    }

    /// Writes the files that let the next start load the active segment without reading it. The
    /// sync at a clean stop makes them durable. Blocks.
    pub(super) fn save_active(
        &self,
        dir: &PartitionDir,
        segments: &Segments,
        derived: &DerivedState,
    ) -> Result<()> {
        let active = segments.active();
        if active.size > 0 && !(active.offsets.is_saved() && active.times.is_saved()) {
            active.save_indexes(SyncMode::Cached)?;
        }
        if active.end > self.snapshot_offset {
            // Recovery cannot tell that a transaction index is stale, so the index must be durable
            // before the snapshot is.
            if dir.save_aborted(active, &derived.aborted)? {
                dir.sync()?;
            }
            let path = dir.file(FileKind::Snapshot, active.end);
            let bytes = snapshot::encode(&derived.producers);
            dir.storage().replace(&path, &bytes, SyncMode::Cached)?;
        }
        if active.end > segments[0].base
            && let Some((epochs, _)) = derived.epochs.unsaved(active.end)
        {
            dir.save_epochs(&epochs, SyncMode::Cached)?;
        }
        if active.size > 0 {
            let listed = ListedSegment::active(active, &derived.aborted);
            dir.inventory().update(|inventory| {
                inventory.segments.insert(active.base, listed);
                inventory.extend_epochs(derived.epochs.matches_batches_from()..active.end);
            });
        }
        dir.inventory().save_cached()
    }
}

impl Flush {
    /// Blocks.
    pub fn run(self) -> Result<Flushed> {
        if let Some(mut turn) = self.result.job.wait_for_turn()? {
            // Within the turn, so that no other flush can sync a file whose sync has just failed.
            let sealed = self.sealed.iter().map(|segment| &segment.file);
            let synced = sealed.chain(&self.active).try_for_each(|file| file.sync());
            synced.inspect_err(|error| self.result.job.dir().log_dir().fail_on(error))?;
            // A later flush has written newer versions of all the files that this one would.
            if !turn.has_later_flush_run() {
                self.write_files()?;
                turn.mark_flush_run();
            }
        }
        Ok(self.result)
    }

    fn write_files(&self) -> Result<()> {
        let dir = self.result.job.dir();
        if !self.is_dir_durable {
            dir.sync_name_and_topic_id()?;
        }
        for segment in &self.sealed {
            segment.save_indexes(SyncMode::Synced)?;
            dir.save_aborted(segment, &self.aborted)?;
        }
        if let Some(epochs) = &self.epochs {
            dir.save_epochs(epochs, SyncMode::Synced)?;
        }
        if !self.is_dir_durable || !self.sealed.is_empty() || self.epochs.is_some() {
            dir.sync()?;
        }
        // A segment that has left the log since this flush began is pinned.
        let sealed = self.sealed.iter().filter(|segment| !segment.file.is_pinned());
        let listed = sealed.map(|it| (it.base, ListedSegment::sealed(it, &self.aborted)));
        if !self.sealed.is_empty() || self.epochs.is_some() {
            dir.inventory().update(|inventory| {
                inventory.segments.extend(listed);
                inventory.extend_epochs(self.epochs_from..self.result.recovery_point);
            });
        }
        dir.inventory().save()?;
        // Last, since a snapshot tells recovery that the segments before it are whole.
        for snapshot in self.sealed.iter().filter_map(|segment| segment.pending_snapshot.as_ref()) {
            let path = dir.file(FileKind::Snapshot, snapshot.offset);
            dir.storage().replace(&path, &snapshot.bytes, SyncMode::Synced)?;
        }
        if self.sealed.is_empty() { Ok(()) } else { dir.sync() }
    }
}
