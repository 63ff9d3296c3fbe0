//! Those who wait for an offset before they acknowledge something.

use std::collections::VecDeque;

use klamm_protocol::Offset;

/// What has to reach the offset.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Until {
    /// This replica's durable offset: for `acks=1`, and for a follower before its next fetch.
    Durable,
    /// The high watermark: for `acks=all`, a transaction's marker, and a coordinator's record.
    Committed,
    /// The low watermark: for DeleteRecords.
    Deleted,
}

impl Until {
    pub(crate) const ALL: [Self; 3] = [Self::Committed, Self::Durable, Self::Deleted];
}

/// Whatever the caller answers a wait through.
pub trait Waiter {
    /// Whether nobody wants the answer any more, as after a timeout.
    fn is_abandoned(&self) -> bool;
}

/// A queue for each [`Until`], in order of offset.
pub(crate) struct Waiters<W>([VecDeque<(Offset, W)>; Until::ALL.len()]);

impl<W: Waiter> Waiters<W> {
    pub(crate) fn new() -> Self {
        Self(Until::ALL.map(|_| VecDeque::new()))
    }

    pub(crate) fn has_any(&self, until: Until) -> bool {
        !self.0[until as usize].is_empty()
    }

    pub(crate) fn add(&mut self, until: Until, offset: Offset, waiter: W) {
        let queue = &mut self.0[until as usize];
        if queue.len() == queue.capacity() {
            // While an offset is stuck, waits that have timed out would pile up.
            queue.retain(|(_, waiter)| !waiter.is_abandoned());
            queue.reserve(queue.len());
        }
        let index = queue.partition_point(|(awaited, _)| *awaited <= offset);
        queue.insert(index, (offset, waiter));
    }

    /// Removes the waiters whose offset is at most `reached`.
    pub(crate) fn take_reached(
        &mut self,
        until: Until,
        reached: Offset,
    ) -> impl Iterator<Item = W> {
        let queue = &mut self.0[until as usize];
        let count = queue.partition_point(|(awaited, _)| *awaited <= reached);
        queue.drain(..count).map(|(_, waiter)| waiter)
    }

    pub(crate) fn take_all(&mut self, until: Until) -> impl Iterator<Item = W> {
        self.0[until as usize].drain(..).map(|(_, waiter)| waiter)
    }
}
