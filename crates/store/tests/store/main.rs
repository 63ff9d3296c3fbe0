//! The stores.

mod contract;
mod embedded;
