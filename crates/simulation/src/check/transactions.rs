//! A `read_committed` consumer gets all of a transaction, its offset included, or none of it. It gets
//! all if the commit was acknowledged, and none if no commit was asked for.
//!
//! Holds under any fault, within the budget. In the classic protocol a request that is delayed past
//! the end of its transaction can end the next, as in Kafka. So a classic producer takes a new epoch
//! after a request with no answer, and for each transaction of a run in which markers can be delayed.

use std::collections::BTreeMap;

use klamm_protocol::Offset;

use super::acknowledged::accounts_for;
use super::checker::{Checker, Verdict, require};
use crate::event::{Audit, Event, Group, Transaction, Value, Writer};
use crate::topics::PartitionId;

#[derive(Default)]
pub(super) struct Transactions {
    owners: BTreeMap<Value, Transaction>,
    all: BTreeMap<Transaction, Known>,
}

#[derive(Default)]
struct Known {
    records: Vec<(PartitionId, Offset, Value)>,
    offset: Option<(Group, Value)>,
    was_asked_to_commit: bool,
    /// Its commit was acknowledged, or some part of it was read.
    has_committed: bool,
}

impl Checker for Transactions {
    fn observe(&mut self, event: &Event) -> Verdict {
        match *event {
            Event::Sent { value, writer: Writer::In(transaction) } => {
                self.owners.insert(value, transaction);
            }
            Event::OffsetSent { group, value, writer: Writer::In(transaction) } => {
                self.owners.insert(value, transaction);
                self.known(transaction).offset = Some((group, value));
            }
            Event::Acknowledged { partition, offset, value } => {
                if let Some(&transaction) = self.owners.get(&value) {
                    self.known(transaction).records.push((partition, offset, value));
                }
            }
            Event::Committing(transaction) => self.known(transaction).was_asked_to_commit = true,
            Event::CommitAcknowledged(transaction) => self.known(transaction).has_committed = true,
            Event::Read { value, .. } | Event::OffsetFetched { value: Some(value), .. } => {
                self.is_read(value)?;
            }
            Event::Audited(ref audit) => self.all_are_whole(audit)?,
            _ => {}
        }
        Ok(())
    }
}

impl Transactions {
    fn known(&mut self, transaction: Transaction) -> &mut Known {
        self.all.entry(transaction).or_default()
    }

    fn is_read(&mut self, value: Value) -> Verdict {
        let Some(&transaction) = self.owners.get(&value) else { return Ok(()) };
        let known = self.known(transaction);
        require!(known.was_asked_to_commit, "{value:?} of the uncommitted {transaction:?} is read");
        known.has_committed = true;
        Ok(())
    }

    fn all_are_whole(&self, audit: &Audit) -> Verdict {
        let mut offsets = BTreeMap::new();
        for (transaction, known) in self.all.iter().filter(|(_, known)| known.has_committed) {
            offsets.extend(known.offset);
            for &(partition, offset, value) in &known.records {
                require!(
                    accounts_for(&audit.partitions[&partition], partition, offset, value),
                    "{transaction:?} committed, but {partition} lacks its {value:?} at {offset}"
                );
            }
        }
        for (group, last) in offsets {
            let found = audit.offsets[&group];
            require!(found == Some(last), "{group:?} committed {last:?}, but is at {found:?}");
        }
        Ok(())
    }
}
