//! What the jobs of one partition must know of each other, since they may run in any order.

/// Jobs are numbered from 1, in the order in which their log hands them out.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct JobId(u64);

impl JobId {
    pub(super) const LAST: Self = Self(u64::MAX);

    pub(super) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

#[derive(Default)]
pub(super) struct JobOrder {
    cancelled_through: JobId,
    /// The latest flush that has written its files.
    last_flush: JobId,
}

impl JobOrder {
    pub(super) fn cancel_through(&mut self, id: JobId) {
        self.cancelled_through = id;
    }

    pub(super) fn is_cancelled(&self, id: JobId) -> bool {
        id <= self.cancelled_through
    }

    pub(super) fn last_flush(&self) -> JobId {
        self.last_flush
    }

    pub(super) fn set_last_flush(&mut self, id: JobId) {
        self.last_flush = id;
    }
}
