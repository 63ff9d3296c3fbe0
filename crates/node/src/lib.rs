//! What every part of one broker shares: its id, its live settings, its place in the cluster, its
//! connections to the other brokers, its audit and event logs, and the supervisor of its tasks.
//!
//! - Every long-lived task belongs to the [`Supervisor`]. If one ends or panics, the broker fails.

#[cfg(feature = "testing")]
mod faults;
mod node;
mod recorder;
mod supervisor;

pub use node::Node;
pub use recorder::Recorder;
pub use supervisor::{Supervisor, Task, TaskFailure};
