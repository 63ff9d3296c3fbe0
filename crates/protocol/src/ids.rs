//! Numbers that must not be mistaken for one another.

use std::fmt;
use std::ops::{Add, Sub};

use kafka_protocol::messages;

macro_rules! number {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $inner);

        impl $name {
            /// Reads a field in which a negative value means "none".
            pub fn from_wire(value: $inner) -> Option<Self> {
                (value >= 0).then_some(Self(value))
            }

            /// Writes a field in which -1 means "none".
            pub fn to_wire(value: Option<Self>) -> $inner {
                value.map_or(-1, |value| value.0)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    };
}

number! {
    /// A broker's `broker.id`.
    BrokerId(i32)
}
number! {
    /// One registration of a broker, which Kafka calls its broker epoch. A later one is greater.
    Incarnation(i64)
}
number! {
    /// A record's place in its partition.
    Offset(i64)
}
number! {
    /// One term of leadership over a partition.
    LeaderEpoch(i32)
}
number! {
    /// An idempotent or transactional producer.
    ProducerId(i64)
}
number! {
    /// The generation of a producer id. A higher one fences a lower one.
    ProducerEpoch(i16)
}

impl Incarnation {
    /// Stands for a broker's last run under Kafka, which does not say which registration that was.
    pub const KAFKA: Self = Self(0);
}

impl Add<i64> for Offset {
    type Output = Self;

    fn add(self, records: i64) -> Self {
        Self(self.0.saturating_add(records))
    }
}

impl Sub for Offset {
    type Output = i64;

    fn sub(self, earlier: Self) -> i64 {
        self.0.saturating_sub(earlier.0)
    }
}

impl From<BrokerId> for messages::BrokerId {
    fn from(id: BrokerId) -> Self {
        Self(id.0)
    }
}

impl From<messages::BrokerId> for BrokerId {
    fn from(id: messages::BrokerId) -> Self {
        Self(id.0)
    }
}
