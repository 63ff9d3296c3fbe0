//! The high watermark, below which records are committed, and the low watermark, below which every
//! replica has deleted them.

use klamm_protocol::Offset;

use crate::leader::Leader;

/// The offset below which every replica that could become leader has every record. `None` if the
/// watermark has to stay where it is.
///
/// It is the least of the leader's own `durable_offset` and the end offsets of these followers:
///
/// - Those in the stored ISR.
/// - Those in a proposed ISR, since a write whose outcome is unknown may have applied.
/// - Those about to join. Under steady writes they could never reach a watermark that ran ahead.
///
/// Below min ISR the watermark stays, so that the replicas which have left the ISR since then still
/// have every committed record, and can be elected (KIP-966).
pub(crate) fn high_watermark<Version: Copy + Ord>(
    leader: &Leader<Version>,
    durable_offset: Offset,
) -> Option<Offset> {
    if !leader.has_min_isr() {
        return None;
    }
    let mut lowest = durable_offset;
    for &id in leader.isr().iter().chain(leader.proposed_isr()).chain(leader.joining()) {
        if id != leader.id() {
            lowest = lowest.min(leader.follower(id)?.end_offset()?);
        }
    }
    Some(lowest)
}

/// The least log start offset of the replicas whose brokers are up, once each of them is known.
pub(crate) fn low_watermark<Version: Copy + Ord>(
    leader: &Leader<Version>,
    start_offset: Offset,
) -> Option<Offset> {
    let mut lowest = start_offset;
    for follower in leader.followers().iter().filter(|follower| follower.is_registered()) {
        lowest = lowest.min(follower.start_offset()?);
    }
    Some(lowest)
}
