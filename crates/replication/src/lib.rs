//! The replicas on one broker: it makes them match the cluster image, leads some and copies the
//! others from their leaders.
//!
//! - A replica serves only while the image shows this run of the broker as admitted.
//! - Every read, append and wait belongs to one leader epoch, which is checked under the lock that
//!   guards the log.
//! - The high watermark never passes a replica that could be elected.
//! - A follower truncates only where its leader says that their epochs part.
//! - A log is deleted only on a tombstone, or on a reassignment read after a sync.

mod burst;
mod cleaner;
mod error;
mod fetch;
mod fetcher;
mod host;
mod index;
mod key;
mod leader;
mod load;
mod log_dirs;
mod produce;
mod reconcile;
mod replica;
mod replicas;
mod service;
pub mod statistics;
mod throttle;
mod upkeep;
mod watch;

pub use burst::Burst;
pub use error::ReplicaError;
pub use fetch::{
    Bounds, Content, Fetch, FetchReply, Fetched, Isolation, Position, Reader, Records, SessionUse,
};
pub use host::Environment;
pub use key::{PartitionKey, TopicKey};
pub use log_dirs::{DirUsage, LogUsage};
pub use produce::{Acks, Produce, Produced};
pub use reconcile::Observer;
#[cfg(feature = "testing")]
pub use replica::ReplicaView;
pub use replica::{Commit, Leadership, ListedOffset, OffsetQuery, OffsetTarget, Replica, TxnCheck};
pub use replicas::Replicas;
pub use service::{Replication, ServiceError};
