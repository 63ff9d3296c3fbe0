//! What stands in for the hardware and the operating system.

pub(crate) mod chance;
pub(crate) mod hang;
pub(crate) mod network;
mod node;
pub(crate) mod process;
pub(crate) mod time;
mod true_image;

use std::fmt;

use klamm_protocol::BrokerId;

pub(crate) use node::{DiskFault, Ending, Node, RotScope, StoreKind};
pub(crate) use true_image::TrueImage;

/// A computer on the network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Host {
    Clients,
    Broker(BrokerId),
}

impl Host {
    pub(crate) const MOST_BROKERS: i32 = 5;

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (1..=Self::MOST_BROKERS).map(|id| Self::Broker(BrokerId(id))).chain([Self::Clients])
    }
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Clients => formatter.write_str("clients"),
            Self::Broker(id) => write!(formatter, "broker-{id}"),
        }
    }
}
