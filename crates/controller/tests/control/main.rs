//! The controller and the admin operations, on the in-memory store and a paused clock.

mod admin;
mod admission;
mod beside_kafka;
mod copies;
mod deletion;
mod elections;
mod fencing;
mod finishing;
mod histories;
mod kafka;
mod outside_writes;
mod reassignment;
mod restore;
mod takeover;
mod world;
