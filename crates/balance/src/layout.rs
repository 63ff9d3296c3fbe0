//! Where every replica is as a plan takes shape, and which moves are allowed from there.
//!
//! Brokers, racks and partitions go by their places in the input.

use std::collections::BTreeMap;

use crate::model::{Broker, Move, Obstacle, Partition, Role};

pub(crate) struct Layout<'a> {
    brokers: &'a [Broker],
    partitions: &'a [Partition],
    racks: Vec<Option<usize>>,
    loads: Vec<Load>,
    /// Each partition's brokers.
    replicas: Vec<Vec<usize>>,
    /// Each broker's partitions, without those that are pinned.
    movable: Vec<Vec<usize>>,
    /// The partitions that have been changed, the earliest first.
    changed: Vec<usize>,
    is_changed: Vec<bool>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Load {
    pub(crate) replicas: u64,
    pub(crate) bytes: u64,
    pub(crate) room: i64,
}

impl<'a> Layout<'a> {
    pub(crate) fn new(brokers: &'a [Broker], partitions: &'a [Partition]) -> Self {
        let places: BTreeMap<_, _> = brokers.iter().map(|broker| broker.id).zip(0..).collect();
        let rack_of = |broker: &Broker| {
            broker.rack.as_ref()?;
            brokers.iter().position(|first| first.rack == broker.rack)
        };
        let mut loads =
            Vec::from_iter(brokers.iter().map(|it| Load { room: it.room, ..Load::default() }));
        let (mut replicas, mut movable) = (Vec::new(), vec![Vec::new(); brokers.len()]);
        for (index, partition) in partitions.iter().enumerate() {
            let holders = Vec::from_iter(partition.replicas.iter().map(|id| places[id]));
            for &holder in &holders {
                loads[holder].replicas += 1;
                loads[holder].bytes += partition.bytes;
                if !partition.is_pinned {
                    movable[holder].push(index);
                }
            }
            replicas.push(holders);
        }
        // So that neighbours in a list are a sample of all the broker's topics.
        let mut rng = fastrand::Rng::with_seed(0);
        movable.iter_mut().for_each(|held: &mut Vec<usize>| rng.shuffle(held));
        let (racks, is_changed) = (brokers.iter().map(rack_of), vec![false; partitions.len()]);
        let (racks, changed) = (racks.collect(), Vec::new());
        Self { brokers, partitions, racks, loads, replicas, movable, changed, is_changed }
    }

    pub(crate) fn broker_count(&self) -> usize {
        self.brokers.len()
    }

    pub(crate) fn partition_count(&self) -> usize {
        self.partitions.len()
    }

    pub(crate) fn open_brokers(&self) -> impl Iterator<Item = usize> {
        (0..self.brokers.len()).filter(|&broker| self.role(broker) == Role::Open)
    }

    pub(crate) fn role(&self, broker: usize) -> Role {
        self.brokers[broker].role
    }

    pub(crate) fn rack(&self, broker: usize) -> Option<usize> {
        self.racks[broker]
    }

    pub(crate) fn load(&self, broker: usize) -> Load {
        self.loads[broker]
    }

    pub(crate) fn movable(&self, broker: usize) -> &[usize] {
        &self.movable[broker]
    }

    pub(crate) fn replicas(&self, partition: usize) -> &[usize] {
        &self.replicas[partition]
    }

    pub(crate) fn bytes(&self, partition: usize) -> u64 {
        self.partitions[partition].bytes
    }

    pub(crate) fn is_pinned(&self, partition: usize) -> bool {
        self.partitions[partition].is_pinned
    }

    pub(crate) fn changed(&self) -> &[usize] {
        &self.changed
    }

    /// Whether `broker` is on a rack that the partition has no replica on, besides `except`.
    pub(crate) fn adds_a_rack(&self, partition: usize, broker: usize, except: usize) -> bool {
        let mut others = self.replicas[partition].iter().filter(|&&holder| holder != except);
        self.racks[broker].is_some() && others.all(|&it| self.racks[it] != self.racks[broker])
    }

    pub(crate) fn keeps_racks(&self, partition: usize, from: usize, to: usize) -> bool {
        !self.adds_a_rack(partition, from, from) || self.adds_a_rack(partition, to, from)
    }

    pub(crate) fn has_room(&self, partition: usize, to: usize) -> bool {
        let bytes = self.bytes(partition) as i64;
        bytes <= self.loads[to].room
            && self.brokers[to].largest_replica.is_none_or(|most| bytes <= most)
    }

    /// Whether a replica may move, room aside.
    pub(crate) fn may_replace(&self, partition: usize, from: usize, to: usize) -> bool {
        !self.replicas[partition].contains(&to) && self.keeps_racks(partition, from, to)
    }

    pub(crate) fn may_move(&self, partition: usize, from: usize, to: usize) -> bool {
        self.may_replace(partition, from, to) && self.has_room(partition, to)
    }

    /// The open broker for a new replica, which takes the place of `from` if there is one: on a new
    /// rack if possible, and then with the fewest replicas and bytes.
    pub(crate) fn best_holder(
        &self,
        partition: usize,
        from: Option<usize>,
    ) -> Result<usize, Obstacle> {
        let unless_empty = |brokers: &Vec<usize>, obstacle| match brokers[..] {
            [] => Err(obstacle),
            _ => Ok(()),
        };
        let mut brokers = Vec::from_iter(self.open_brokers());
        brokers.retain(|to| !self.replicas[partition].contains(to));
        unless_empty(&brokers, Obstacle::TooFewBrokers)?;
        brokers.retain(|&to| from.is_none_or(|from| self.keeps_racks(partition, from, to)));
        unless_empty(&brokers, Obstacle::TooFewRacks)?;
        brokers.retain(|&to| self.has_room(partition, to));
        let rank = |&to: &usize| {
            let Load { replicas, bytes, .. } = self.loads[to];
            (!self.adds_a_rack(partition, to, from.unwrap_or(to)), replicas, bytes)
        };
        brokers.into_iter().min_by_key(rank).ok_or(Obstacle::NoRoom)
    }

    /// Moves the partition at `slot` in the movable ones of `from`. The last takes that slot.
    pub(crate) fn move_slot(&mut self, from: usize, slot: usize, to: usize) {
        let partition = self.movable[from].swap_remove(slot);
        self.adopt(partition, from, to);
    }

    /// Moves a replica from a broker whose list of movable partitions no longer matters.
    pub(crate) fn adopt(&mut self, partition: usize, from: usize, to: usize) {
        self.movable[to].push(partition);
        self.replace(partition, Some(from), Some(to));
    }

    /// Moves, adds or removes a replica, and leaves the lists of movable partitions as they are.
    pub(crate) fn replace(&mut self, partition: usize, from: Option<usize>, to: Option<usize>) {
        let bytes = self.bytes(partition);
        let replicas = &mut self.replicas[partition];
        let place = replicas.iter().position(|&holder| Some(holder) == from);
        let place = place.map_or(replicas.len()..replicas.len(), |place| place..place + 1);
        replicas.splice(place, to);
        if let Some(load) = from.map(|from| &mut self.loads[from]) {
            load.replicas -= 1;
            load.bytes -= bytes;
            load.room += bytes as i64;
        }
        if let Some(load) = to.map(|to| &mut self.loads[to]) {
            load.replicas += 1;
            load.bytes += bytes;
            load.room -= bytes as i64;
        }
        self.note_change(partition);
    }

    /// Makes the replica at `place` the preferred leader.
    pub(crate) fn prefer(&mut self, partition: usize, place: usize) {
        self.replicas[partition].swap(0, place);
        self.note_change(partition);
    }

    fn note_change(&mut self, partition: usize) {
        if !std::mem::replace(&mut self.is_changed[partition], true) {
            self.changed.push(partition);
        }
    }

    pub(crate) fn into_moves(self) -> Vec<Move> {
        let moves = self.changed.iter().map(|&partition| {
            let replicas = self.replicas[partition].iter().map(|&holder| self.brokers[holder].id);
            Move { partition, replicas: replicas.collect() }
        });
        moves.filter(|it| it.replicas != self.partitions[it.partition].replicas).collect()
    }
}
