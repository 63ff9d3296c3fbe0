//! Below their watermarks, all replicas hold the same record at each offset, for ever. A leader has
//! all that was below the watermark of any leader before it.
//!
//! Holds under any fault, within the budget.

use std::collections::BTreeMap;

use klamm_protocol::{BrokerId, LeaderEpoch, Offset};

use super::checker::{Checker, Verdict, require};
use crate::event::{Entry, Event};
use crate::topics::PartitionId;

#[derive(Default)]
pub(super) struct Agreement {
    /// Each committed record, with the broker that first showed it.
    records: BTreeMap<(PartitionId, Offset), (BrokerId, Entry)>,
    watermarks: BTreeMap<PartitionId, BTreeMap<LeaderEpoch, Offset>>,
}

impl Checker for Agreement {
    fn observe(&mut self, event: &Event) -> Verdict {
        match *event {
            Event::Committed { broker, partition, entry, next } => {
                require!(
                    entry.offset == next || partition.topic.is_compacted(),
                    "{partition} on broker {broker} has no record at {next}"
                );
                let first = self.records.entry((partition, entry.offset));
                let (other, first) = *first.or_insert((broker, entry));
                require!(
                    first == entry,
                    "{partition} had {first:?} on broker {other}, and has {entry:?} on {broker}"
                );
            }
            Event::Replica { broker, partition, view } => {
                let Some(epoch) = view.leads else { return Ok(()) };
                let watermarks = self.watermarks.entry(partition).or_default();
                watermarks.insert(epoch, view.bounds.high_watermark);
                let end = view.end_offset;
                let committed = watermarks.range(..epoch).map(|(_, offset)| *offset).max();
                let committed = committed.unwrap_or(Offset(0));
                require!(
                    end >= committed,
                    "broker {broker} leads {partition} in epoch {epoch} with a log that ends at \
                     {end}, though it was committed up to {committed}"
                );
            }
            _ => {}
        }
        Ok(())
    }
}
