//! What has been observed. Each event goes to the trace and to every checker.

use std::cell::{Cell, RefCell};

use crate::check::Checkers;
use crate::event::Event;

thread_local! {
    static CHECKERS: RefCell<Checkers> = RefCell::default();
    static LAST_NUMBER: Cell<u32> = const { Cell::new(0) };
}

pub(crate) fn record(event: Event) {
    if !matches!(event, Event::Committed { .. }) {
        tracing::debug!("{event}");
    }
    CHECKERS.with_borrow_mut(|checkers| checkers.observe(&event));
}

/// The first guarantee that was broken.
pub(crate) fn verdict() -> Result<(), String> {
    CHECKERS.with_borrow(Checkers::verdict)
}

/// Greater than any that came before.
pub(crate) fn next_number() -> u32 {
    LAST_NUMBER.replace(LAST_NUMBER.get() + 1)
}
