//! The seam between the reactor and work that may block.
//!
//! A *reactor thread* is one that runs tokio's tasks, and it never waits for a disk. A broker starts
//! all such work here, so that a simulation can run it in an order of its choosing.
//!
//! | Work | Function | Runs on |
//! |---|---|---|
//! | Usually slow, such as a sync or a cold read | [`blocking`] | Another thread |
//! | Usually a few microseconds, such as an append | [`blocking_in_place`] | This thread, which first gives up its place in the reactor |

mod reactor;
mod run;
mod standby;
#[cfg(feature = "testing")]
pub mod testing;

pub use reactor::Reactor;
pub use run::{blocking, blocking_in_place, spawn_blocking};
