//! What can go wrong with a log, and the code that Kafka answers each case with.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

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
    #[error("the log directory {0:?} is full")]
    Full(PathBuf),
    #[error("the disk has not answered within log.dir.failure.timeout.ms, which is {0:?}")]
    Hung(Duration),
    #[error("no log directory is online")]
    NoDirectory,
    #[error("{path:?} is damaged at byte {position}, near offset {offset}: {reason}")]
    Corrupt { path: PathBuf, position: u64, offset: Offset, reason: String },
    #[error("{0:?} was missing at start-up, with the only copy of its records")]
    Lost(PathBuf),
    #[error("{path:?} is malformed: {reason}")]
    Malformed { path: PathBuf, reason: String },

    #[error("the log directory {0:?} is in use by another broker, or listed twice")]
    Locked(PathBuf),
    #[error(
        "{0:?} is a KRaft directory that has not been imported. Start the broker while all its log \
         directories work"
    )]
    Kraft(PathBuf),
    #[error(
        "{path:?} belongs to cluster {stored:?}, not {expected:?}. Check zookeeper.connect and \
         log.dirs"
    )]
    OtherCluster { path: PathBuf, stored: String, expected: String },
    #[error("{path:?} belongs to broker {stored}, not {expected}. Check broker.id and log.dirs")]
    OtherBroker { path: PathBuf, stored: BrokerId, expected: BrokerId },
    #[error(
        "{0:?} has no meta.properties of this broker. Mount its disk, or restart the broker to use \
         it as an empty directory"
    )]
    NotAdopted(PathBuf),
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
            Self::OutOfOrder { .. } => ErrorCode::CorruptMessage,
            _ => ErrorCode::KafkaStorageError,
        }
    }

    /// Whether a file of one log is damaged or missing, so that the log must not be served.
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Corrupt { .. } | Self::Lost(_))
    }

    /// A copy of the error, if it is about a damaged segment or index.
    pub fn to_damage(&self) -> Option<Self> {
        let Self::Corrupt { path, position, offset, reason } = self else { return None };
        let (path, reason) = (path.clone(), reason.clone());
        Some(Self::Corrupt { path, position: *position, offset: *offset, reason })
    }

    /// Whether the disk is broken, so that its directory must go offline.
    pub fn fails_directory(&self) -> bool {
        matches!(self, Self::Io { .. } | Self::Offline(_)) && !self.is_transient()
    }

    /// Whether descriptors, memory or space ran out, so that the same call may succeed later.
    pub(crate) fn is_transient(&self) -> bool {
        let Self::Io { action, cause, .. } = self else { return false };
        match Errno::from_io_error(cause) {
            Some(Errno::MFILE | Errno::NFILE) => true,
            // The kernel drops the pages of a failed sync, so a second sync would prove nothing.
            Some(Errno::NOMEM) => *action != "flush",
            _ => self.is_out_of_space() && *action != "flush",
        }
    }

    pub fn is_out_of_space(&self) -> bool {
        matches!(self, Self::Full(_))
            || self.is(io::ErrorKind::StorageFull)
            || self.is(io::ErrorKind::QuotaExceeded)
    }

    /// Damage to the file at `path` as a whole, which is named after `offset`.
    pub(crate) fn damaged_file(path: &Path, offset: Offset, reason: &str) -> Self {
        Self::Corrupt { path: path.to_owned(), position: 0, offset, reason: reason.to_owned() }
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
