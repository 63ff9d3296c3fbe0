//! Klamm's own copy of a log directory's four checkpoint files.
//!
//! Kafka's files have no checksum, and a missing one reads as all zeros. The copy is written first,
//! and overrules them. Kafka removes it when it opens the directory, so it is never stale.

use std::collections::BTreeMap;

use bytes::{Buf, BufMut};
use klamm_protocol::{Offset, TopicPartition};

use super::CheckpointOffsets;
use crate::storage::checksum;

pub(super) struct CheckpointCopy {
    /// How many log directories the broker has had in use, so that the loss of one is noticed.
    pub(super) dirs_used: usize,
    pub(super) offsets: BTreeMap<TopicPartition, CheckpointOffsets>,
}

impl CheckpointCopy {
    /// The count in 4 bytes. Then for each log: its topic's name after the length in 2 bytes, the
    /// partition, the recovery point, the high watermark, the start and the first dirty offset.
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        out.put_u32(self.dirs_used as u32);
        for (TopicPartition { topic, partition }, offsets) in &self.offsets {
            out.put_u16(topic.len() as u16);
            out.put_slice(topic.as_bytes());
            out.put_i32(*partition);
            let CheckpointOffsets { recovery_point, high_watermark, start, first_dirty } = *offsets;
            for offset in [recovery_point, high_watermark, start, first_dirty] {
                out.put_i64(offset.0);
            }
        }
        checksum::wrap(&out)
    }

    pub(super) fn decode(file: &[u8]) -> Option<Self> {
        let mut bytes = checksum::unwrap(file)?;
        let (dirs_used, mut offsets) = (bytes.try_get_u32().ok()? as usize, BTreeMap::new());
        while let Ok(size) = bytes.try_get_u16() {
            let topic = str::from_utf8(bytes.split_off(..usize::from(size))?).ok()?;
            let partition = TopicPartition::new(topic, bytes.try_get_i32().ok()?);
            let mut next = || bytes.try_get_i64().ok().map(Offset);
            let entry = CheckpointOffsets {
                recovery_point: next()?,
                high_watermark: next()?,
                start: next()?,
                first_dirty: next()?,
            };
            offsets.insert(partition, entry);
        }
        Some(Self { dirs_used, offsets })
    }
}
