//! One pass of compaction, as short steps that run without the log's lock.

use std::sync::Arc;
use std::thread;

use klamm_config::TopicConfig;
use klamm_protocol::Offset;
use klamm_protocol::records::{Batch, InvalidBatch};

use super::filter::Filter;
use super::output::Output;
use crate::error::Result;
use crate::log::{Claim, Folder, Listing, Ticket};
use crate::segment::{Access, Segment};
use crate::{Flush, LogCheckpoint};

/// About how many bytes a step reads.
const STEP: u64 = 1 << 20;
/// After this many it offers its core, or a request woken there would wait out a time slice.
const TURN: u64 = 32 << 10;

/// Call [`Log::advance_compaction`](crate::Log::advance_compaction) under the log's lock and
/// [`run`](Self::run) without it, in turn. Dropping it between the two, or after an error, is safe.
#[must_use]
pub struct Compaction {
    pub(super) folder: Arc<Folder>,
    pub(super) ticket: Ticket,
    pub(super) _claim: Claim,
    pub(super) config: Arc<TopicConfig>,
    pub(super) phase: Phase,
    pub(super) filter: Filter,
    /// The segments to read now. When it is empty, the log supplies those from `next_base` on.
    pub(super) input: Input,
    pub(super) next_base: Offset,
    pub(super) output: Option<Output>,
    /// What the last swap took out of the log, for the next step to close.
    pub(super) replaced: Vec<Segment>,
}

pub(super) enum Phase {
    Preparing(LogCheckpoint, Option<Box<Flush>>),
    Learning,
    Cleaning,
    Cancelling,
    Ended,
}

#[derive(Default)]
pub(super) struct Input {
    pub(super) segments: Vec<Segment>,
    index: usize,
    position: u64,
}

impl Compaction {
    /// Takes a step. Blocks. Returns how many bytes it read and wrote.
    pub fn run(&mut self) -> Result<u64> {
        self.replaced.clear();
        let stepped = match &mut self.phase {
            Phase::Preparing(checkpoint, flush) => {
                self.folder.dir.raise(checkpoint);
                let flush = flush.take();
                self.prepare(flush).map(|()| 0)
            }
            Phase::Learning => self.learn(),
            Phase::Cleaning => self.clean(),
            Phase::Cancelling | Phase::Ended => return self.end().map(|()| 0),
        };
        stepped.or_else(|error| {
            // Files that were truncated or removed under a cancelled job are not damaged.
            let is_valid = self.folder.is_valid(self.ticket);
            // The step's own error is the one worth reporting.
            let _ = self.end();
            if is_valid { Err(error) } else { Ok(0) }
        })
    }

    fn prepare(&mut self, flush: Option<Box<Flush>>) -> Result<()> {
        // The markers that made records stable must not be lost after what those records replace.
        flush.map(|flush| flush.run()).transpose()?;
        // Recovery must never replay compacted records, or take their gaps for a loss.
        self.folder.dir.save_checkpoints()?;
        self.phase = Phase::Learning;
        self.tidy()
    }

    fn end(&mut self) -> Result<()> {
        (self.phase, self.output) = (Phase::Ended, None);
        self.tidy()
    }

    /// Removes what an unfinished pass left. A stray `.cleaned` file would disown later swaps.
    fn tidy(&self) -> Result<()> {
        self.folder.while_valid(self.ticket, || Listing::tidy(&self.folder)).map(drop)
    }

    fn learn(&mut self) -> Result<u64> {
        let mut has_room = true;
        let read = self.input.read(&mut self.filter, |filter, batch| {
            has_room = has_room && filter.learn(batch)?;
            Ok(())
        })?;
        if !has_room || self.input.is_exhausted() {
            self.input = Input::default();
        }
        Ok(read)
    }

    fn clean(&mut self) -> Result<u64> {
        let (folder, old) = (&self.folder, &self.input.segments);
        if self.output.is_none() {
            self.output = folder.while_valid(self.ticket, || Output::create(folder, old))?;
        }
        let Some(output) = &mut self.output else { return Ok(0) };
        let read = self.input.read(&mut self.filter, |filter, batch| {
            filter.judge(batch).map(|verdict| output.push(batch, verdict, &self.config))
        })?;
        let written = output.write()?;
        if let Some(output) = self.output.take_if(|_| self.input.is_exhausted()) {
            let old = std::mem::take(&mut self.input).segments;
            output.sync()?;
            folder.while_valid(self.ticket, || {
                output.swap(folder, &old).map(|swap| *folder.swap.lock() = swap)
            })?;
        }
        Ok(read + written as u64)
    }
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
        scanner.continue_at(start);
        let mut next_turn = start + TURN;
        while scanner.position() < start + STEP
            && let Some(header) = scanner.header()?
        {
            let visited = visit(filter, scanner.batch(&header)?);
            visited.map_err(|error| scanner.damage(error))?;
            scanner.skip(&header);
            if scanner.position() >= next_turn {
                next_turn = scanner.position() + TURN;
                thread::yield_now();
            }
        }
        let end = scanner.position();
        (self.index, self.position) =
            if end == segment.size { (self.index + 1, 0) } else { (self.index, end) };
        Ok(end - start)
    }
}
