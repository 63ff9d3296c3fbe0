//! What a journal records, and the bytes of each entry. Numbers are big-endian.
//!
//! | Kind | Entry | Fields after the kind |
//! |---|---|---|
//! | 1 | Created | log, the topic's name |
//! | 2 | Appended | log, the log end offset before the batches, the batches |
//! | 3 | Unsynced | log |
//! | 4 | Forgotten | log |
//! | 5 | Run | incarnation, a count, and so many logs |
//!
//! A log is a topic id and a partition number. A name and the batches follow their length.

use bytes::{Buf, BufMut};
use klamm_protocol::{Incarnation, Offset, PartitionId, SyncedRun, TopicId};

const CREATED: u8 = 1;
const APPENDED: u8 = 2;
const UNSYNCED: u8 = 3;
const FORGOTTEN: u8 = 4;
const RUN: u8 = 5;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Entry<'a> {
    /// The log was made empty. Its directory may not be on disk yet.
    Created {
        log: PartitionId,
        topic: &'a str,
    },
    Appended {
        log: PartitionId,
        old_end: Offset,
        batches: &'a [u8],
    },
    /// The log acknowledges from the page cache, so a crash may take records from it.
    Unsynced {
        log: PartitionId,
    },
    /// The log's earlier entries are void: it is about to be truncated, moved or removed.
    Forgotten {
        log: PartitionId,
    },
    /// Replaces the last such entry.
    Run(SyncedRun),
}

impl<'a> Entry<'a> {
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Created { log, topic } => {
                put_kind_and_log(out, CREATED, *log);
                out.put_u32(topic.len() as u32);
                out.put_slice(topic.as_bytes());
            }
            Self::Appended { log, old_end, batches } => {
                encode_appended(out, *log, *old_end, [*batches].into_iter());
            }
            Self::Unsynced { log } => put_kind_and_log(out, UNSYNCED, *log),
            Self::Forgotten { log } => put_kind_and_log(out, FORGOTTEN, *log),
            Self::Run(SyncedRun { incarnation, incomplete }) => {
                out.put_u8(RUN);
                out.put_i64(incarnation.0);
                out.put_u32(incomplete.len() as u32);
                incomplete.iter().for_each(|log| put_log(out, *log));
            }
        }
    }

    /// Takes one entry off the front of `bytes`.
    pub(super) fn decode(bytes: &mut &'a [u8]) -> Option<Self> {
        Some(match bytes.try_get_u8().ok()? {
            CREATED => Self::Created {
                log: get_log(bytes)?,
                topic: str::from_utf8(get_sized(bytes)?).ok()?,
            },
            APPENDED => Self::Appended {
                log: get_log(bytes)?,
                old_end: Offset(bytes.try_get_i64().ok()?),
                batches: get_sized(bytes)?,
            },
            UNSYNCED => Self::Unsynced { log: get_log(bytes)? },
            FORGOTTEN => Self::Forgotten { log: get_log(bytes)? },
            RUN => {
                let incarnation = Incarnation(bytes.try_get_i64().ok()?);
                let count = bytes.try_get_u32().ok()?;
                let incomplete = (0..count).map(|_| get_log(bytes)).collect::<Option<_>>()?;
                Self::Run(SyncedRun { incarnation, incomplete })
            }
            _ => return None,
        })
    }
}

/// Encodes [`Entry::Appended`] from batches that are in several pieces.
pub(super) fn encode_appended<'a>(
    out: &mut Vec<u8>,
    log: PartitionId,
    old_end: Offset,
    pieces: impl Iterator<Item = &'a [u8]> + Clone,
) {
    put_kind_and_log(out, APPENDED, log);
    out.put_i64(old_end.0);
    out.put_u32(pieces.clone().map(<[u8]>::len).sum::<usize>() as u32);
    pieces.for_each(|piece| out.put_slice(piece));
}

fn put_kind_and_log(out: &mut Vec<u8>, kind: u8, log: PartitionId) {
    out.put_u8(kind);
    put_log(out, log);
}

fn put_log(out: &mut Vec<u8>, (topic, partition): PartitionId) {
    out.put_u128(topic.0.as_u128());
    out.put_i32(partition);
}

fn get_log(bytes: &mut &[u8]) -> Option<PartitionId> {
    let topic = TopicId(uuid::Uuid::from_u128(bytes.try_get_u128().ok()?));
    Some((topic, bytes.try_get_i32().ok()?))
}

fn get_sized<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let size = bytes.try_get_u32().ok()?;
    bytes.split_off(..size as usize)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::tests::seeded(100))]

        #[test]
        fn an_entry_is_read_as_it_was_written_and_never_from_a_part(
            (id, partition, number) in any::<(u128, i32, i64)>(),
            topic in "[a-z.]{1,20}",
            batches in prop::collection::vec(any::<u8>(), 0..40),
        ) {
            let log = (TopicId(uuid::Uuid::from_u128(id)), partition);
            for entry in [
                Entry::Created { log, topic: &topic },
                Entry::Appended { log, old_end: Offset(number), batches: &batches },
                Entry::Unsynced { log },
                Entry::Forgotten { log },
                Entry::Run(SyncedRun { incarnation: Incarnation(number), incomplete: [log].into() }),
            ] {
                let mut bytes = Vec::new();
                entry.encode(&mut bytes);
                prop_assert_eq!(Entry::decode(&mut &bytes[..]), Some(entry));
                for size in 0..bytes.len() {
                    prop_assert_eq!(Entry::decode(&mut &bytes[..size]), None);
                }
            }
        }
    }
}
