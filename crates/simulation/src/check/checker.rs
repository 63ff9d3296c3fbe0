//! What the checker of a guarantee is.

use crate::event::Event;

/// How a guarantee was broken, if it was.
pub(super) type Verdict = Result<(), String>;

pub(super) trait Checker {
    fn observe(&mut self, event: &Event) -> Verdict;
}

macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}
pub(super) use require;
