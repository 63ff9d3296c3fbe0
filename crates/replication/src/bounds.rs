//! How much of a log a consumer may see.

use klamm_protocol::Offset;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Isolation {
    ReadUncommitted,
    ReadCommitted,
}

impl Isolation {
    pub fn from_wire(level: i8) -> Self {
        if level == 1 { Self::ReadCommitted } else { Self::ReadUncommitted }
    }
}

/// The offsets that go with every fetched partition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub start_offset: Offset,
    pub last_stable_offset: Offset,
    pub high_watermark: Offset,
}

impl Bounds {
    /// The offset that a consumer does not see past.
    pub(crate) fn limit(&self, isolation: Isolation) -> Offset {
        match isolation {
            Isolation::ReadUncommitted => self.high_watermark,
            Isolation::ReadCommitted => self.last_stable_offset,
        }
    }
}
