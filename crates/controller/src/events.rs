//! Tells from one image to the next what has happened to brokers and partitions, and why.
//!
//! Whatever has the same cause is one event, so a failover of thousands of partitions is a few.

use std::collections::{BTreeMap, BTreeSet};

use klamm_metadata::history::Entry;
use klamm_metadata::{BalanceState, Broker, ClusterImage, Partition, Topic};
use klamm_protocol::{BrokerId, TopicName};

/// The most topics that an event lists.
const MAX_TOPICS: usize = 50;

/// The events of some images in a row.
#[derive(Default)]
pub struct Events {
    /// Those that stand alone, in order.
    single: Vec<String>,
    /// For each thing that happened to partitions: how many, and of which topics.
    counted: BTreeMap<(Effect, Cause), (usize, BTreeSet<TopicName>)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    LostLeader,
    NewLeader,
    LeftIsr(BrokerId),
    JoinedIsr(BrokerId),
    Reassigned,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Gone(BrokerId),
    Restarted(BrokerId),
    Stopping(BrokerId),
    LogOffline(BrokerId),
    FellBehind,
    CaughtUp,
    Returned,
    NotInSync,
    Preferred,
    Reassignment,
}

impl Events {
    pub fn add(&mut self, older: &ClusterImage, newer: &ClusterImage) {
        self.add_brokers(older, newer);
        self.add_balance(older, newer);
        for name in newer.topics_changed_since(older) {
            let (Some(old), Some(new)) = (older.topic(&name), newer.topic(&name)) else { continue };
            for partition in new.partitions_changed_since(old) {
                if old.id == new.id
                    && let Some(before) = old.partition(partition.index)
                {
                    self.add_partition(newer, new, before, partition);
                }
            }
        }
    }

    fn add_brokers(&mut self, older: &ClusterImage, newer: &ClusterImage) {
        let same = |image: &ClusterImage, broker: &Broker| {
            image.broker(broker.id).filter(|it| it.incarnation == broker.incarnation).cloned()
        };
        if older.brokers_changed_since(newer) {
            for gone in older.brokers().filter(|old| same(newer, old).is_none()) {
                let how =
                    if gone.stopping { "it was stopped" } else { "it died, or lost its session" };
                self.single.push(format!("Broker {} has left: {how}", gone.id));
            }
            for broker in newer.brokers() {
                let (id, old) = (broker.id, same(older, broker));
                if broker.admitted && !old.as_ref().is_some_and(|old| old.admitted) {
                    let is_known = older.known_brokers().any(|known| known == id);
                    let how = if is_known { "again" } else { "for the first time" };
                    self.single.push(format!("Broker {id} has joined {how}"));
                }
                if broker.stopping && !old.is_some_and(|old| old.stopping) {
                    self.single.push(format!("Broker {id} is stopping"));
                }
            }
        }
        if let Some((id, term)) = newer.controller().zip(newer.term())
            && older.term() != Some(term)
        {
            self.single.push(format!("Broker {id} is the controller, in epoch {}", term.epoch));
        }
    }

    fn add_balance(&mut self, older: &ClusterImage, newer: &ClusterImage) {
        let Some(balance) = newer.balance() else { return };
        let before = older.balance().filter(|old| old.id == balance.id).map(|old| old.state);
        let (purpose, made, skipped) = (&balance.purpose, balance.made, balance.skipped);
        self.single.push(match balance.state {
            state if before == Some(state) => return,
            BalanceState::Running => {
                format!("The {purpose} has started, with {} moves", balance.moves.len())
            }
            BalanceState::Cancelling => return,
            BalanceState::Finished => {
                format!("The {purpose} has finished: {made} moves made, {skipped} skipped")
            }
            BalanceState::Cancelled => format!("The {purpose} was cancelled after {made} moves"),
        });
    }

    fn add_partition(
        &mut self,
        image: &ClusterImage,
        topic: &Topic,
        old: &Partition,
        new: &Partition,
    ) {
        let (Some(before), Some(after)) = (&old.state, &new.state) else { return };
        let mut count = |effect, cause| {
            let (count, topics) = self.counted.entry((effect, cause)).or_default();
            *count += 1;
            if topics.len() < MAX_TOPICS {
                topics.insert(topic.name.clone());
            }
        };
        let trouble = |id| match image.broker(id) {
            _ if !new.replicas.contains(&id) => Some(Cause::Reassignment),
            None => Some(Cause::Gone(id)),
            Some(broker) if !broker.admitted => Some(Cause::Restarted(id)),
            Some(broker) if broker.stopping => Some(Cause::Stopping(id)),
            Some(broker) if broker.is_offline(topic.id, new.index) => Some(Cause::LogOffline(id)),
            Some(_) => None,
        };
        match (before.leader, after.leader) {
            (old, new) if old == new => {}
            (Some(old), None) => {
                count(Effect::LostLeader, trouble(old).unwrap_or(Cause::Restarted(old)))
            }
            (Some(old), Some(_)) if after.isr.contains(&old) => {
                count(Effect::NewLeader, Cause::Preferred)
            }
            (Some(old), Some(_)) => {
                count(Effect::NewLeader, trouble(old).unwrap_or(Cause::Restarted(old)))
            }
            (None, Some(leader)) if before.eligible.contains(&leader) => {
                count(Effect::NewLeader, Cause::Returned)
            }
            (None, _) => count(Effect::NewLeader, Cause::NotInSync),
        }
        if before.leader.is_some() && after.leader.is_some() {
            for &id in
                before.isr.iter().filter(|id| !after.isr.contains(id) && new.replicas.contains(id))
            {
                count(Effect::LeftIsr(id), trouble(id).unwrap_or(Cause::FellBehind));
            }
            for &id in
                after.isr.iter().filter(|id| !before.isr.contains(id) && !old.adding.contains(id))
            {
                count(Effect::JoinedIsr(id), Cause::CaughtUp);
            }
        }
        if old.is_being_reassigned() && !new.is_being_reassigned() {
            count(Effect::Reassigned, Cause::Reassignment);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.single.is_empty() && self.counted.is_empty()
    }

    pub fn into_entries(self) -> impl Iterator<Item = Entry> {
        let counted = self.counted.into_iter().map(|((effect, cause), (count, topics))| Entry {
            topics: topics.iter().map(ToString::to_string).collect(),
            ..Entry::new(words(effect, cause, count))
        });
        self.single.into_iter().map(Entry::new).chain(counted)
    }
}

fn words(effect: Effect, cause: Cause, count: usize) -> String {
    let partitions = if count == 1 { "1 partition".into() } else { format!("{count} partitions") };
    let effect = match effect {
        Effect::LostLeader => format!("No leader for {partitions}"),
        Effect::NewLeader => format!("A new leader for {partitions}"),
        Effect::LeftIsr(id) => format!("Broker {id} has left the ISR of {partitions}"),
        Effect::JoinedIsr(id) => format!("Broker {id} has joined the ISR of {partitions}"),
        Effect::Reassigned => return format!("The reassignment of {partitions} has ended"),
    };
    let cause = match cause {
        Cause::Gone(id) => format!("broker {id} is gone"),
        Cause::Restarted(id) => format!("broker {id} has restarted"),
        Cause::Stopping(id) => format!("broker {id} is stopping"),
        Cause::LogOffline(id) => format!("the log on broker {id} is offline or damaged"),
        Cause::FellBehind => "it is more than replica.lag.time.max.ms behind".into(),
        Cause::CaughtUp => "it has caught up".into(),
        Cause::Returned => "a replica with every committed record is back".into(),
        Cause::NotInSync => "the longest log, or an unclean election, has decided".into(),
        Cause::Preferred => "the preferred replica was elected".into(),
        Cause::Reassignment => "the last one was reassigned".into(),
    };
    format!("{effect}: {cause}")
}
