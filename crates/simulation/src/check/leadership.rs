//! A leader epoch has one leader, which leads it once. Epochs never go back in the store.
//!
//! Holds under any fault, and any loss of the brokers' data.

use std::collections::BTreeMap;

use klamm_protocol::{BrokerId, LeaderEpoch, Offset};

use super::checker::{Checker, Verdict, require};
use crate::event::Event;
use crate::topics::PartitionId;

#[derive(Default)]
pub(super) struct OneLeaderPerEpoch {
    leaders: BTreeMap<(PartitionId, LeaderEpoch), Option<BrokerId>>,
    stored: BTreeMap<PartitionId, LeaderEpoch>,
    /// The epoch that each replica last led in, its log's end then, and whether it still leads.
    terms: BTreeMap<(PartitionId, BrokerId), (LeaderEpoch, Offset, bool)>,
}

impl Checker for OneLeaderPerEpoch {
    fn observe(&mut self, event: &Event) -> Verdict {
        match *event {
            Event::Stored { partition, ref stored } => {
                let Some(state) = &stored.state else { return Ok(()) };
                let epoch = state.leader_epoch;
                let last = self.stored.insert(partition, epoch).unwrap_or(epoch);
                require!(last <= epoch, "{partition} goes back from epoch {last} to {epoch}");
                self.leads(partition, epoch, state.leader)
            }
            Event::Replica { broker, partition, view } => {
                let Some(epoch) = view.leads else {
                    self.terms.entry((partition, broker)).and_modify(|term| term.2 = false);
                    return Ok(());
                };
                let term = (epoch, view.end_offset, true);
                let (last, end, goes_on) =
                    self.terms.insert((partition, broker), term).unwrap_or(term);
                require!(
                    last < epoch || last == epoch && goes_on && end <= view.end_offset,
                    "broker {broker} leads {partition} again in epoch {epoch}"
                );
                self.leads(partition, epoch, Some(broker))
            }
            _ => Ok(()),
        }
    }
}

impl OneLeaderPerEpoch {
    fn leads(
        &mut self,
        partition: PartitionId,
        epoch: LeaderEpoch,
        leader: Option<BrokerId>,
    ) -> Verdict {
        let first = *self.leaders.entry((partition, epoch)).or_insert(leader);
        require!(first == leader, "{first:?} and {leader:?} lead {partition} in epoch {epoch}");
        Ok(())
    }
}
