//! The end of a partition that ListOffsets gives a client is never before one that it has been
//! given, by ListOffsets or by a fetch. The same goes for the last stable offset.
//!
//! Holds under any fault, within the budget, for a client that names the latest leader epoch that it
//! knows. As in Kafka, a fetch from a new leader may carry an earlier watermark. Its log may also
//! start earlier, and a last stable offset that was only the log's start goes back with that.

use std::collections::BTreeMap;

use klamm_protocol::Offset;
use klamm_replication::Isolation;

use super::checker::{Checker, Verdict, require};
use crate::event::Event;
use crate::topics::PartitionId;

#[derive(Default)]
pub(super) struct Watermark {
    /// By partition, and by whether it is the last stable offset.
    furthest: BTreeMap<(PartitionId, bool), Offset>,
    /// The latest start of any replica.
    starts: BTreeMap<PartitionId, Offset>,
}

impl Checker for Watermark {
    fn observe(&mut self, event: &Event) -> Verdict {
        if let Event::Replica { partition, view, .. } = *event {
            let start = self.starts.entry(partition).or_insert(Offset(0));
            *start = view.bounds.start_offset.max(*start);
        }
        let (Event::Fetched { partition, isolation, end }
        | Event::Listed { partition, isolation, end }) = *event
        else {
            return Ok(());
        };
        let is_stable = isolation == Isolation::ReadCommitted;
        let furthest = self.furthest.entry((partition, is_stable)).or_insert(Offset(0));
        require!(
            end >= *furthest || matches!(event, Event::Fetched { .. }),
            "the end of {partition} for {isolation:?} goes back from {furthest} to {end}"
        );
        if !is_stable || Some(&end) > self.starts.get(&partition) {
            *furthest = end.max(*furthest);
        }
        Ok(())
    }
}
