//! The four offsets that a log directory checkpoints for each log, and the file of each.

use klamm_protocol::Offset;

/// A log's entries in the four files. A missing entry is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CheckpointOffsets {
    pub(crate) recovery_point: Offset,
    pub(crate) high_watermark: Offset,
    pub(crate) start: Offset,
    /// Compaction has seen the keys below this offset.
    pub(crate) first_dirty: Offset,
}

pub(super) type Field = fn(&mut CheckpointOffsets) -> &mut Offset;

pub(super) const FILES: [(&str, Field); 4] = [
    ("recovery-point-offset-checkpoint", |offsets| &mut offsets.recovery_point),
    ("replication-offset-checkpoint", |offsets| &mut offsets.high_watermark),
    ("log-start-offset-checkpoint", |offsets| &mut offsets.start),
    ("cleaner-offset-checkpoint", |offsets| &mut offsets.first_dirty),
];

impl Default for CheckpointOffsets {
    fn default() -> Self {
        let zero = Offset(0);
        Self { recovery_point: zero, high_watermark: zero, start: zero, first_dirty: zero }
    }
}

impl CheckpointOffsets {
    pub(crate) fn at_most(mut self, end: Offset) -> Self {
        for (_, field) in FILES {
            *field(&mut self) = end.min(*field(&mut self));
        }
        self
    }

    pub(super) fn combine(mut self, mut other: Self, pick: fn(Offset, Offset) -> Offset) -> Self {
        for (_, field) in FILES {
            *field(&mut self) = pick(*field(&mut self), *field(&mut other));
        }
        self
    }
}
