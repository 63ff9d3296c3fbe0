//! What Kafka calls its files and directories.

use fastrand::Rng;
use klamm_protocol::{Offset, TopicName, TopicPartition};

pub(crate) const LEADER_EPOCHS: &str = "leader-epoch-checkpoint";
pub(crate) const PARTITION_METADATA: &str = "partition.metadata";
/// Our own. It is there while the end of a log is being cut off.
pub(crate) const TRUNCATING: &str = "truncating.tmp";

/// Our own. A journal must not be replayed once Kafka has opened the log directory, so these names
/// make Kafka remove it: Kafka takes a `-delete` directory for a deleted log, and removes a log's
/// `.deleted` files while it loads, before it serves anything.
pub(crate) const JOURNAL_DIR: &str = "klamm-journal-0.only-kafka-may-delete";
pub(crate) const JOURNAL_FILES: [&str; 2] = ["a.journal.deleted", "b.journal.deleted"];
/// Our own too, and named so for the same reason: they would be stale once Kafka has run.
pub(crate) const STATE_DIR: &str = "klamm-state-0.only-kafka-may-delete";
pub(crate) const CHECKPOINT_COPY: &str = "checkpoints.deleted";
pub(crate) const BALLAST: &str = "ballast.deleted";
/// These two are in a partition's directory.
pub(crate) const INVENTORY: &str = "klamm-inventory.deleted";
pub(crate) const KEPT_APPENDS: &str = "klamm-appends.deleted";
/// In a directory that stands in for a lost one.
pub(crate) const LOST: &str = "klamm-lost.txt";

// Extensions that follow a file's own name.
pub(crate) const TEMPORARY: &str = "tmp";
pub(crate) const DELETED: &str = "deleted";
pub(crate) const CLEANED: &str = "cleaned";
pub(crate) const DAMAGED: &str = "damaged";
pub(crate) const SWAP: &str = "swap";

const MAX_NAME: usize = 255;

/// The files that are named after an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileKind {
    Log,
    OffsetIndex,
    TimeIndex,
    TxnIndex,
    Snapshot,
}

impl FileKind {
    pub(crate) const INDEXES: [Self; 3] = [Self::OffsetIndex, Self::TimeIndex, Self::TxnIndex];

    fn extension(self) -> &'static str {
        match self {
            Self::Log => "log",
            Self::OffsetIndex => "index",
            Self::TimeIndex => "timeindex",
            Self::TxnIndex => "txnindex",
            Self::Snapshot => "snapshot",
        }
    }

    pub(crate) fn name(self, offset: Offset) -> String {
        format!("{:020}.{}", offset.0, self.extension())
    }

    pub(crate) fn parse(name: &str) -> Option<(Self, Offset)> {
        let (offset, extension) = name.split_once('.')?;
        let mut kinds = [Self::Log, Self::Snapshot].into_iter().chain(Self::INDEXES);
        let kind = kinds.find(|kind| kind.extension() == extension)?;
        let offset = Offset::from_wire(offset.parse().ok()?)?;
        (kind.name(offset) == name).then_some((kind, offset))
    }
}

/// The end of a directory's name, which says why the directory is not its partition's live log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DirSuffix {
    /// Its files are being removed.
    Delete,
    /// The cluster does not know it. It stays until an operator removes it.
    Stray,
    /// It is a copy on its way from another log directory.
    Future,
}

impl DirSuffix {
    fn text(self) -> &'static str {
        match self {
            Self::Delete => "-delete",
            Self::Stray => "-stray",
            Self::Future => "-future",
        }
    }

    /// `topic-0.<32 hex digits>-delete`, with as much of the topic's name as fits.
    pub(crate) fn name(self, partition: &TopicPartition, rng: &mut Rng) -> String {
        let tail = format!("-{}.{:032x}{}", partition.partition, rng.u128(..), self.text());
        let topic = &partition.topic[..partition.topic.floor_char_boundary(MAX_NAME - tail.len())];
        format!("{topic}{tail}")
    }
}

/// Reads the name of a directory inside a log directory. KRaft's log is no partition.
pub(crate) fn parse_dir_name(name: &str) -> Option<(TopicPartition, Option<DirSuffix>)> {
    let mut suffixes = [DirSuffix::Delete, DirSuffix::Stray, DirSuffix::Future].into_iter();
    let suffix = suffixes.find(|suffix| name.ends_with(suffix.text()));
    let name = if suffix.is_some() { name.rsplit_once('.')?.0 } else { name };
    let (topic, number) = name.rsplit_once('-')?;
    let partition = TopicPartition::new(topic, number.parse().ok()?);
    let is_topic = !topic.is_empty() && topic != TopicName::CLUSTER_METADATA;
    (is_topic && partition.to_string() == name).then_some((partition, suffix))
}
