//! Klamm's own commands for operators, which Kafka has no tool for.

pub(super) mod balance;
pub(super) mod can_stop;
pub(super) mod drain;
pub(super) mod events;
pub(super) mod moves;
mod report;
