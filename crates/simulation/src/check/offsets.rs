//! A group's coordinator gives the offset whose commit it last acknowledged, or one whose commit was
//! in doubt until then. It gives none that was committed for a topic that has since been deleted.
//!
//! Holds under any fault, within the budget. As in Kafka, a coordinator that has been replaced and
//! does not know it yet may give an earlier offset.

use std::collections::{BTreeMap, BTreeSet};

use super::checker::{Checker, Verdict, require};
use crate::event::{Event, Group, Value};

#[derive(Default)]
pub(super) struct Offsets {
    acknowledged: BTreeMap<Group, Value>,
    /// A request with no answer may arrive at any time.
    in_doubt: BTreeSet<(Group, Value)>,
}

impl Checker for Offsets {
    fn observe(&mut self, event: &Event) -> Verdict {
        match *event {
            Event::OffsetSent { group, value, .. } => drop(self.in_doubt.insert((group, value))),
            Event::OffsetAcknowledged { group, value } => {
                self.in_doubt.remove(&(group, value));
                self.acknowledged.insert(group, value);
            }
            // It is asked only once its topic is gone. A commit in doubt may be a namesake's.
            Event::OffsetFetched { group: group @ Group::Of(id), value } => require!(
                value.is_none_or(|value| self.in_doubt.contains(&(group, value))),
                "{value:?} has outlived its topic, {id}"
            ),
            Event::OffsetFetched { group, value: Some(value) }
                if self.in_doubt.remove(&(group, value)) =>
            {
                self.acknowledged.insert(group, value);
            }
            Event::OffsetFetched { group, value } => {
                let due = self.acknowledged.get(&group).copied();
                require!(value == due, "{group:?} committed {due:?}, but is at {value:?}");
            }
            _ => {}
        }
        Ok(())
    }
}
