//! One pass of compaction, as short steps that run without holding the log.

use std::sync::Arc;
use std::thread;

use klamm_config::TopicConfig;
use klamm_protocol::records::{Batch, InvalidBatch};
use klamm_protocol::{Offset, Timestamp};

use super::filter::Filter;
use super::legacy_horizon::LegacyHorizon;
use super::output::Output;
use crate::dir::LogCheckpoint;
use crate::error::Result;
use crate::log::Flush;
use crate::partition_dir::{InProgressGuard, Job, Listing};
use crate::segment::{Access, MAX_RELATIVE_OFFSET, Segment, Segments};

/// About how many bytes a step reads.
const STEP: u64 = 1 << 20;
/// A step yields its core after this many bytes, so that a request that wakes on the same core does
/// not wait for a whole time slice.
const YIELD_INTERVAL: u64 = 32 << 10;
/// The most segments that are merged into one. A swap holds them all open.
const MAX_GROUP: usize = 32;

/// Call [`Log::advance_compaction`](crate::Log::advance_compaction), and then [`run`](Self::run)
/// without holding the log, in turn. Dropping it between the two, or after an error, is safe.
#[must_use]
pub struct Compaction {
    job: Job,
    _in_progress: InProgressGuard,
    config: Arc<TopicConfig>,
    phase: Phase,
    filter: Filter,
    /// The segments to read now. When it is empty, the log supplies those from `next_base` on.
    input: Input,
    next_base: Offset,
    output: Option<Output>,
    /// What the last swap took out of the log, for the next step to close.
    replaced: Vec<Segment>,
}

/// What must be durable before a pass removes any record.
pub(crate) struct Preparation {
    /// Recovery must never replay compacted records, or take their gaps for a loss.
    pub(crate) checkpoint: LogCheckpoint,
    /// A committed record replaces older ones, so a power cut must not take its marker.
    pub(crate) flush: Option<Flush>,
}

enum Phase {
    Preparing(Box<Preparation>),
    MappingKeys,
    Cleaning,
    /// The next step removes the pass's temporary files.
    Stopping,
    Stopped,
}

pub(super) enum NextStep {
    Run,
    Completed {
        cleaned_to: Offset,
        next_delete_horizon: Option<Timestamp>,
        legacy_horizon: Option<LegacyHorizon>,
    },
    Stopped,
}

/// Some segments, and how far they have been read.
#[derive(Default)]
struct Input {
    segments: Vec<Segment>,
    index: usize,
    position: u64,
    /// The offset after the last batch that was read.
    next_offset: Option<Offset>,
}

impl Compaction {
    pub(super) fn new(
        job: Job,
        in_progress: InProgressGuard,
        config: Arc<TopicConfig>,
        preparation: Preparation,
        filter: Filter,
        segments: &Segments,
    ) -> Self {
        let first_dirty = segments.count_below(filter.mapped().start + 1) - 1;
        Self {
            job,
            _in_progress: in_progress,
            config,
            phase: Phase::Preparing(Box::new(preparation)),
            filter,
            input: Input::default(),
            next_base: segments[first_dirty].base,
            output: None,
            replaced: Vec::new(),
        }
    }

    pub(crate) fn job(&self) -> &Job {
        &self.job
    }

    /// Closing a removed file frees its blocks, which waits for the disk.
    pub(crate) fn close_in_next_step(&mut self, replaced: Vec<Segment>) {
        self.replaced = replaced;
    }

    /// Ends the pass early. The groups that it has swapped in stay.
    pub(crate) fn stop(&mut self) {
        if !matches!(self.phase, Phase::Stopped) {
            self.phase = Phase::Stopping;
        }
    }

    /// Takes the next segments to read from the log, if the last ones are done.
    pub(super) fn choose_next_step(
        &mut self,
        segments: &Segments,
        config: &TopicConfig,
    ) -> NextStep {
        if matches!(self.phase, Phase::Stopped) {
            return NextStep::Stopped;
        }
        if !self.input.segments.is_empty() {
            return NextStep::Run;
        }
        let end = self.filter.mapped().end;
        if matches!(self.phase, Phase::MappingKeys) && self.next_base >= end {
            self.phase = Phase::Cleaning;
            self.next_base = segments[0].base;
        }
        let first = segments.count_below(self.next_base);
        let left = &segments[first..segments.count_below(end).max(first)];
        let count = match self.phase {
            Phase::MappingKeys => 1,
            Phase::Cleaning if left.is_empty() => {
                let next_delete_horizon = self.filter.next_delete_horizon();
                let legacy_horizon = self.filter.next_legacy_horizon();
                return NextStep::Completed {
                    cleaned_to: end,
                    next_delete_horizon,
                    legacy_horizon,
                };
            }
            Phase::Cleaning => count_mergeable(left, config),
            Phase::Preparing(_) | Phase::Stopping | Phase::Stopped => return NextStep::Run,
        };
        self.input.segments = left[..count].to_vec();
        self.next_base = segments[first + count].base;
        NextStep::Run
    }

    /// Takes a step. Blocks. Returns how many bytes it read and wrote.
    pub fn run(&mut self) -> Result<u64> {
        self.replaced.clear();
        let stepped = match &mut self.phase {
            Phase::Preparing(preparation) => {
                self.job.dir().log_dir().checkpoints().raise(&preparation.checkpoint);
                let flush = preparation.flush.take();
                self.prepare(flush).map(|()| 0)
            }
            Phase::MappingKeys => self.map_keys(),
            Phase::Cleaning => self.clean(),
            Phase::Stopping | Phase::Stopped => return self.end().map(|()| 0),
        };
        stepped.or_else(|error| {
            // Files that were truncated or removed under a cancelled job are not damaged.
            let is_cancelled = self.job.is_cancelled();
            // If this fails too, the next pass or the next start removes the files.
            let _ = self.end();
            if is_cancelled { Ok(0) } else { Err(error) }
        })
    }

    fn prepare(&mut self, flush: Option<Flush>) -> Result<()> {
        flush.map(Flush::run).transpose()?;
        self.job.dir().log_dir().save_checkpoints()?;
        self.phase = Phase::MappingKeys;
        self.remove_temporary_files()
    }

    fn end(&mut self) -> Result<()> {
        self.phase = Phase::Stopped;
        self.output = None;
        self.remove_temporary_files()
    }

    /// With a `.cleaned` file left over, start-up would take later swaps for uncommitted.
    fn remove_temporary_files(&self) -> Result<()> {
        self.job.unless_cancelled(|| Listing::clean_up(self.job.dir())).map(drop)
    }

    fn map_keys(&mut self) -> Result<u64> {
        let mut has_room = true;
        let read = self.input.read(&mut self.filter, |filter, batch| {
            has_room = has_room && filter.map_keys(batch)?;
            Ok(())
        })?;
        if !has_room || self.input.is_exhausted() {
            self.input = Input::default();
        }
        Ok(read)
    }

    fn clean(&mut self) -> Result<u64> {
        let dir = self.job.dir();
        if self.output.is_none() {
            self.output =
                self.job.unless_cancelled(|| Output::create(dir, &self.input.segments))?;
        }
        // There is no output only if the job is cancelled.
        let Some(output) = &mut self.output else { return Ok(0) };
        let read = self.input.read(&mut self.filter, |filter, batch| {
            output.push(batch, filter.filter(batch)?, &self.config);
            Ok(())
        })?;
        let written = output.write(dir)?;
        if self.input.is_exhausted() {
            self.swap()?;
        }
        Ok(read + written as u64)
    }

    fn swap(&mut self) -> Result<()> {
        let output = self.output.take().expect("a group that was cleaned has an output");
        let old = std::mem::take(&mut self.input).segments;
        output.sync()?;
        let dir = self.job.dir();
        if let Some(_turn) = self.job.wait_for_turn()?
            && let Some(swap) = output.swap(dir, &old)?
        {
            dir.publish_swap(swap);
        }
        Ok(())
    }
}

/// How many of `segments` fit in one, even if nothing is removed from them.
fn count_mergeable(segments: &[Segment], config: &TopicConfig) -> usize {
    let base = segments[0].base;
    let (mut size, mut index_size) = (0, 0);
    let fits = |segment: &&Segment| {
        size += segment.size;
        index_size += segment.offsets.size().max(segment.times.size());
        size <= config.segment_bytes
            && index_size <= config.segment_index_bytes
            && segment.end - base <= MAX_RELATIVE_OFFSET
    };
    segments.iter().take(MAX_GROUP).take_while(fits).count().max(1)
}

impl Input {
    fn is_exhausted(&self) -> bool {
        self.index == self.segments.len()
    }

    /// Shows `visit` the next batches of one segment, and says how many bytes they were.
    fn read(
        &mut self,
        filter: &mut Filter,
        mut visit: impl FnMut(&mut Filter, Batch<'_>) -> Result<(), InvalidBatch>,
    ) -> Result<u64> {
        let Some(segment) = self.segments.get(self.index) else { return Ok(0) };
        let (extent, start) = (segment.extent(), self.position);
        if start == 0 {
            filter.enter_segment(segment.base..segment.end);
        }
        let mut scanner = extent.scan(Access::Sequential)?;
        scanner.continue_at(start, self.next_offset.unwrap_or(segment.base).max(segment.base));
        let mut next_yield = start + YIELD_INTERVAL;
        while scanner.position() < start + STEP
            && let Some(header) = scanner.header()?
        {
            let visited = visit(filter, scanner.batch(&header)?);
            visited.map_err(|error| scanner.damage(error))?;
            scanner.skip(&header);
            if scanner.position() >= next_yield {
                next_yield = scanner.position() + YIELD_INTERVAL;
                thread::yield_now();
            }
        }
        let end = scanner.position();
        self.next_offset = Some(scanner.next_offset());
        (self.index, self.position) =
            if end == segment.size { (self.index + 1, 0) } else { (self.index, end) };
        Ok(end - start)
    }
}
