//! Lets a log know that a long job exists, however that job ends.

use std::sync::{Arc, Weak};

/// Held by the job.
pub(crate) type Claim = Arc<()>;

#[derive(Default)]
pub(crate) struct Claimed(Weak<()>);

impl Claimed {
    pub(crate) fn claim(&mut self) -> Claim {
        let claim = Claim::default();
        self.0 = Arc::downgrade(&claim);
        claim
    }

    pub(crate) fn is_held(&self) -> bool {
        self.0.strong_count() > 0
    }
}
