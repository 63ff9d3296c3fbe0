//! A small Kafka client, for the command-line tools and the console. It speaks to Kafka 3.0 or later.
//!
//! - An operation takes many topics, partitions or groups at once, asks each broker about its share
//!   in a few requests, and has a result for each. One failure does not hide the rest.
//! - Failures that pass, such as a moving leader, are retried for as long as the client's patience.
//! - Nothing runs in the background, and every future may be dropped.

mod client;
mod configs;
mod embedded;
mod error;
mod fetch;
mod groups;
mod log_dirs;
mod metadata;
mod offsets;
mod produce;
mod routing;
mod topics;
mod transport;

pub use client::{ApiVersions, Client, Options};
pub use configs::{ConfigChange, ConfigEntry, ConfigResource, ConfigSource, ConfigValue};
pub use error::{Each, Error, Result, only};
pub use fetch::{FetchOptions, Fetched};
pub use groups::{Group, GroupLag, GroupListing, Member, Position, Progress, Reset};
pub use log_dirs::{LogDir, StoredReplica};
pub use metadata::{Metadata, Node, Partition, Topic};
pub use offsets::{Isolation, Listed, OffsetSpec};
pub use produce::{NewRecord, partition_for_key};
pub use topics::NewTopic;
pub use transport::{Address, Connections, Transport};
