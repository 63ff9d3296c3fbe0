//! Mends damaged replicas from the other replicas of their partitions.
//!
//! A damaged replica is offline, so another one leads. It fetches only the offsets that it has lost,
//! from any replica that has them, even from one that is damaged elsewhere. It keeps all
//! its other records, and is then as complete as it was.
//!
//! What the others lack, such as records that were never committed, cannot be restored so.
//! The replica then has the controller stop counting on it, truncates, and follows a leader.

pub(crate) mod damaged;
pub(crate) mod healer;
mod peers;
