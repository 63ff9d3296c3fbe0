//! Every request and response. Other crates take them from here, and not from `kafka-protocol`.

pub use kafka_protocol::messages::*;
