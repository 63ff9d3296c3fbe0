//! Kafka's wire format: frames, record batches and the identifiers that both carry.
//!
//! Nothing here does I/O. Every decoder takes untrusted bytes: it never panics, and it allocates
//! only in proportion to its input or up to a stated limit.

mod crc;
mod error;
pub mod frame;
mod ids;
pub mod messages;
pub mod records;
mod synced_run;
mod time;
mod topic;

pub use crc::{crc32c, legacy_crc32};
pub use error::{ApiError, ErrorCode, error_name};
pub use frame::{FrameError, decode};
pub use ids::{BrokerId, Incarnation, LeaderEpoch, Offset, ProducerEpoch, ProducerId};
pub use synced_run::SyncedRun;
pub use time::{Clock, SystemClock, Timestamp};
pub use topic::{InvalidTopicId, PartitionId, TopicId, TopicName, TopicPartition};
