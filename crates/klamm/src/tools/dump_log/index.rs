//! Checks what an index claims against its segment.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use klamm_log::IndexClaim;
use klamm_protocol::{Offset, Timestamp};

use super::segment::Segment;
use crate::result::CliResult;

pub(super) fn verify(claims: &[IndexClaim], path: &Path) -> CliResult {
    let file = File::open(path).map_err(|error| format!("its segment, {path:?}: {error}"))?;
    let mut segment = Segment::new(BufReader::new(file));
    let mut last_offsets = BTreeMap::<u64, Offset>::new();
    let mut timestamps = BTreeMap::<Offset, Timestamp>::new();
    let mut position = 0;
    while let Ok(Some(batch)) = segment.next_batch()? {
        last_offsets.insert(position, batch.header().last_offset());
        timestamps.insert(batch.header().last_offset(), batch.header().max_timestamp());
        position = segment.position();
    }
    for claim in claims {
        match *claim {
            IndexClaim::Position { offset, position } => {
                // Before 3.9, Kafka's followers gave the position of an earlier batch.
                let starts_there = last_offsets.get(&position).is_some_and(|last| *last <= offset);
                if !starts_there || !timestamps.contains_key(&offset) {
                    return Err(format!(
                        "its segment has no batch at byte {position} for offset {offset}"
                    )
                    .into());
                }
            }
            IndexClaim::Time { timestamp, offset } => {
                if timestamps.range(offset..).next().is_none_or(|(_, found)| *found != timestamp) {
                    return Err(format!(
                        "its segment has no batch of time {timestamp} at offset {offset}"
                    )
                    .into());
                }
            }
        }
    }
    Ok(())
}
