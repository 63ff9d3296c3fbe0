//! What a plan is made from, and what comes of it.

use std::ops::Range;

use klamm_protocol::BrokerId;

#[derive(Clone, Debug)]
pub struct Broker {
    pub id: BrokerId,
    pub rack: Option<String>,
    pub role: Role,
    /// The bytes that it may still be given. Below zero, it is too full already.
    pub room: i64,
    /// With several disks, the most that one of them has room for.
    pub largest_replica: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It gives and takes replicas.
    Open,
    /// It keeps what it has, because it is cordoned or down.
    Closed,
    /// It is to be emptied.
    Leaving,
}

#[derive(Clone, Debug)]
pub struct Partition {
    /// The preferred leader is first.
    pub replicas: Vec<BrokerId>,
    /// Of one replica.
    pub bytes: u64,
    /// It cannot be moved now, and only counts towards its brokers' loads.
    pub is_pinned: bool,
}

/// Every goal also empties the brokers that are leaving.
#[derive(Clone, Debug)]
pub enum Goal {
    /// The open brokers have as many replicas, bytes and preferred leaders as each other.
    Even(Tolerance),
    Drain,
    Factor {
        partitions: Range<usize>,
        factor: usize,
    },
}

/// How far the brokers' bytes may be apart: the larger of the two.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    pub percent_of_mean: u64,
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    /// Its place among the partitions that were given.
    pub partition: usize,
    pub replicas: Vec<BrokerId>,
}

/// A partition that keeps the goal from being reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub partition: usize,
    pub obstacle: Obstacle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Pinned,
    /// Every open broker has a replica of it.
    TooFewBrokers,
    /// It would be on fewer racks.
    TooFewRacks,
    NoRoom,
}
