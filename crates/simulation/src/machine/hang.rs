//! Work that touches a hung log directory does not end until the hang does.
//!
//! Work cannot be stopped half way here. So it runs, and its result is held back.

use std::cell::RefCell;
use std::time::Duration;

use klamm_log::MemoryDisk;

use super::process::wake_after;
use super::time::now;

struct Hang {
    disk: MemoryDisk,
    until: Duration,
    accesses: u64,
}

thread_local! {
    /// Of the broker that is being stepped.
    static HANG: RefCell<Option<Hang>> = const { RefCell::new(None) };
}

/// Runs `step` while the directory that `disk` watches hangs.
pub(super) fn until<T>(disk: &MemoryDisk, until: Duration, step: impl FnOnce() -> T) -> T {
    HANG.set((now() < until).then(|| Hang { disk: disk.clone(), until, accesses: 0 }));
    let stepped = step();
    HANG.set(None);
    stepped
}

/// Runs `work`, and says for how long its result is held back.
pub(crate) fn of(work: &mut dyn FnMut()) -> Duration {
    HANG.with_borrow_mut(|hang| {
        hang.iter_mut().for_each(|hang| hang.accesses = hang.disk.watched_accesses());
    });
    work();
    HANG.with_borrow(|hang| match hang {
        Some(hang) if hang.disk.watched_accesses() > hang.accesses => {
            wake_after(hang.until - now())
        }
        _ => Duration::ZERO,
    })
}
