//! What can go wrong with a log, and the code that Kafka answers each case with.

use std::io;
use std::path::{Path, PathBuf};

use klamm_protocol::records::InvalidBatch;
use klamm_protocol::{BrokerId, ErrorCode, Offset, TopicPartition};
use rustix::io::Errno;

use crate::ProducerError;

pub(crate) type Result<T, E = LogError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("offset {offset} is outside the range from {start} to {end}")]
    OutOfRange { offset: Offset, start: Offset, end: Offset },
    #[error("the record batch has {size} bytes, and segment.bytes is {max}")]
    LargerThanSegment { size: u64, max: u64 },
    #[error("a fetched batch at offset {base} does not follow the log's end at {end}")]
    OutOfOrder { base: Offset, end: Offset },
    #[error(transparent)]
    Invalid(#[from] InvalidBatch),
    #[error(transparent)]
    Producer(#[from] ProducerError),
    #[error("the log was truncated while it was being read")]
    Truncated,
    #[error("the log is closed")]
    Closed,

    #[error("cannot {action} {path:?}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("the log directory {0:?} is offline")]
    Offline(PathBuf),
    #[error("no log directory is online")]
    NoDirectory,
    #[error("{path:?} is damaged at byte {position}, near offset {offset}: {reason}")]
    Corrupt { path: PathBuf, position: u64, offset: Offset, reason: String },
    #[error(
        "{0}. These records had been flushed. Move the partition's directory away to fetch it \
         from another replica, or set its entry in recovery-point-offset-checkpoint to 0 to give \
         up everything from the damage on"
    )]
    FlushedDataLost(Box<Self>),
    #[error(
        "{0:?} holds messages in a format from before Kafka 0.11. Start Kafka again, and \
         let retention delete them or copy the topic to a new one"
    )]
    OldFormat(PathBuf),
    #[error("{path:?} is malformed: {reason}")]
    Malformed { path: PathBuf, reason: String },

    #[error("the log directory {0:?} is in use by another broker, or listed twice")]
    Locked(PathBuf),
    #[error(
        "{0:?} is a KRaft directory, which Klamm cannot serve. Set log.dirs to another path, and \
         copy the topics over with MirrorMaker"
    )]
    Kraft(PathBuf),
    #[error(
        "{path:?} belongs to cluster {stored:?}, not {expected:?}. Check zookeeper.connect and \
         log.dirs"
    )]
    OtherCluster { path: PathBuf, stored: String, expected: String },
    #[error("{path:?} belongs to broker {stored}, not {expected}. Check broker.id and log.dirs")]
    OtherBroker { path: PathBuf, stored: BrokerId, expected: BrokerId },
    #[error("{partition} already has a log in {path:?}")]
    Exists { partition: TopicPartition, path: PathBuf },
}

impl LogError {
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::OutOfRange { .. } => ErrorCode::OffsetOutOfRange,
            Self::LargerThanSegment { .. } => ErrorCode::RecordListTooLarge,
            Self::Invalid(error) => error.code(),
            Self::Producer(error) => error.code(),
            Self::Truncated | Self::Closed => ErrorCode::NotLeaderOrFollower,
            Self::OutOfOrder { .. } | Self::Corrupt { .. } => ErrorCode::CorruptMessage,
            _ => ErrorCode::KafkaStorageError,
        }
    }

    /// Whether the disk is full or broken, so that its directory must go offline. Running out of
    /// descriptors or memory says nothing about the disk.
    pub fn fails_directory(&self) -> bool {
        matches!(self, Self::Io { .. } | Self::Offline(_)) && !self.is_transient()
    }

    /// Whether descriptors or memory ran out, so that the same call may succeed later.
    pub(crate) fn is_transient(&self) -> bool {
        let Self::Io { action, cause, .. } = self else { return false };
        match Errno::from_io_error(cause) {
            Some(Errno::MFILE | Errno::NFILE) => true,
            // The kernel drops the pages of a failed sync, so a second sync would prove nothing.
            Some(Errno::NOMEM) => *action != "flush",
            _ => false,
        }
    }

    pub(crate) fn is(&self, kind: io::ErrorKind) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == kind)
    }
}

/// Adds to an I/O error what was being done, and to which file.
pub(crate) trait Context<T> {
    fn context(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn context(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| LogError::Io { action, path: path.to_owned(), cause })
    }
}
