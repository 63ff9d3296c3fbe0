//! A consumer of a topic that is not compacted skips no offset. A lone broker never again serves
//! records whose deletion it has acknowledged.
//!
//! Holds under any fault, within the budget.

use klamm_protocol::Offset;

use super::checker::{Checker, Verdict, require};
use crate::event::Event;
use crate::topics::Topic;

#[derive(Default)]
pub(super) struct Reads {
    deleted_before: Option<Offset>,
}

impl Checker for Reads {
    fn observe(&mut self, event: &Event) -> Verdict {
        match *event {
            Event::Skipped { partition, .. } => require!(partition.topic.is_compacted(), "{event}"),
            Event::DeletedByLoneBroker { before } => {
                self.deleted_before = self.deleted_before.max(Some(before));
            }
            Event::Replica { partition, view, .. } if partition.topic == Topic::Expiring => {
                let start = Some(view.bounds.start_offset);
                require!(start >= self.deleted_before, "{event}, so deleted records are back");
            }
            _ => {}
        }
        Ok(())
    }
}
