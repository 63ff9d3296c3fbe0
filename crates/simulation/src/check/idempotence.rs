//! The records of an idempotent producer or of a transaction are in a partition once each, and in
//! the order in which they were sent, however often they were sent again. A partition that keeps
//! every record never loses the sequence of a producer that it has acknowledged.
//!
//! Holds under any fault, within the budget, while the producer's last record is in the log. As in
//! Kafka, a replica that starts after that record knows nothing of the producer.

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::Offset;

use super::checker::{Checker, Verdict, require};
use crate::event::{Content, Entry, Event, Value, Writer};
use crate::topics::{PartitionId, Topic};

#[derive(Default)]
pub(super) struct Idempotence {
    writers: BTreeMap<Value, Writer>,
    last: BTreeMap<(PartitionId, Writer), (Offset, Value)>,
    /// The latest start of any replica.
    starts: BTreeMap<PartitionId, Offset>,
    acknowledged: BTreeSet<(PartitionId, Writer)>,
}

impl Checker for Idempotence {
    fn observe(&mut self, event: &Event) -> Verdict {
        match *event {
            Event::Sent { value, writer } if writer != Writer::Plain => {
                self.writers.insert(value, writer);
            }
            Event::Acknowledged { partition, value, .. } if partition.topic == Topic::Kept => {
                self.acknowledged.extend(self.writers.get(&value).map(|it| (partition, *it)));
            }
            Event::OutOfSequence { partition, writer } => {
                require!(!self.acknowledged.contains(&(partition, writer)), "{event}");
            }
            Event::Replica { partition, view, .. } => {
                let start = self.starts.entry(partition).or_insert(Offset(0));
                *start = view.bounds.start_offset.max(*start);
            }
            Event::Committed {
                partition,
                entry: Entry { offset, content: Content::Value(value), .. },
                ..
            } => {
                let Some(&writer) = self.writers.get(&value) else { return Ok(()) };
                let last = self.last.entry((partition, writer)).or_insert((offset, value));
                let (at, earlier) = *last;
                if offset > at {
                    require!(
                        value > earlier || at < self.starts[&partition],
                        "{partition} has {value:?} at {offset}, after {earlier:?} at {at}"
                    );
                    *last = (offset, value);
                }
            }
            _ => {}
        }
        Ok(())
    }
}
