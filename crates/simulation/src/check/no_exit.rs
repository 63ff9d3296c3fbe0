//! Part of recovery: only a fault of its disk makes a broker exit, or fail to start.
//!
//! Holds under any fault, within the budget.

use super::checker::{Checker, Verdict, require};
use crate::event::Event;

pub(super) struct NoExit;

impl Checker for NoExit {
    fn observe(&mut self, event: &Event) -> Verdict {
        require!(!matches!(event, Event::Exited(..)), "{event}");
        Ok(())
    }
}
