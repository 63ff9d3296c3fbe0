//! What a node's start-up and its controller port tell each other.

use std::error::Error;

use parking_lot::Mutex;
use tokio::sync::SetOnce;

use super::message::Phase;

/// Why a connection was closed. It passes between threads.
pub(super) type Failure = Box<dyn Error + Send + Sync>;

pub(super) struct State {
    phase: Mutex<Phase>,
    /// Set once another node has been admitted.
    pub(super) is_joined: SetOnce<()>,
    /// Set if this lone voter cannot move to ZooKeeper, to the reason.
    pub(super) cannot_be_joined: SetOnce<String>,
}

impl State {
    pub(super) fn new(phase: Phase) -> Self {
        let (is_joined, cannot_be_joined) = (SetOnce::new(), SetOnce::new());
        Self { phase: Mutex::new(phase), is_joined, cannot_be_joined }
    }

    pub(super) fn phase(&self) -> Phase {
        *self.phase.lock()
    }

    pub(super) fn enter(&self, phase: Phase) {
        *self.phase.lock() = phase;
    }
}
