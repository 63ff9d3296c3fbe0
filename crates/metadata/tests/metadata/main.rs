//! The stores, and what is built directly on them.

mod contract;
mod embedded;
mod identity;
mod listing;
mod mirror;
mod support;
mod transfer;
mod zookeeper;
