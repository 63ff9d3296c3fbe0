//! Converts fetched records for clients that read only message format 0 or 1.
//!
//! Converted records cannot be sent from a file. So a reply holds few of them, only a few replies
//! are made at once, and the work is done off the reactor.

use std::sync::Arc;

use bytes::Bytes;
use fastrand::Rng;
use klamm_blocking::blocking;
use klamm_log::ReadLimit;
use klamm_protocol::Offset;
use klamm_protocol::records::{BatchHeader, Compression, DownConverter, InvalidBatch};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::records::Records;
use super::request::{Conversion, Position, Reader};
use crate::error::ReplicaError;
use crate::replica::Replica;

/// The most converted bytes in one reply, bar one message.
const MAX_CONVERTED: usize = 2 << 20;
/// How many replies may be converted at once.
const CONVERSIONS: usize = 2;

pub(super) fn check_allowed(replica: &Replica, reader: &Reader) -> Result<(), ReplicaError> {
    let config = replica.config();
    if config.compression_type == Some(Compression::Zstd) {
        Err(InvalidBatch::ZstdForOldConsumer.into())
    } else if !config.message_downconversion_enable && matches!(reader, Reader::Consumer { .. }) {
        Err(ReplicaError::ConversionDisabled)
    } else {
        Ok(())
    }
}

/// What to read in place of `limit`. The messages of a batch that is too large may still fit.
pub(super) fn read_limit(conversion: Conversion, limit: ReadLimit) -> ReadLimit {
    let wants_any_batch = conversion.cuts_first_message && limit.max_bytes > 0;
    ReadLimit {
        max_bytes: limit.max_bytes.min(MAX_CONVERTED),
        at_least_one_batch: limit.at_least_one_batch || wants_any_batch,
    }
}

/// What all of a broker's conversions share.
pub(super) struct Converters {
    permits: Arc<Semaphore>,
    rng: Mutex<Rng>,
}

impl Converters {
    pub(super) fn new(rng: Rng) -> Self {
        Self { permits: Arc::new(Semaphore::new(CONVERSIONS)), rng: Mutex::new(rng) }
    }

    /// Waits until another reply may be converted, to `max_bytes` at most.
    pub(super) async fn acquire(&self, conversion: Conversion, max_bytes: usize) -> ReplyConverter {
        let permit = self.permits.clone().acquire_owned().await;
        ReplyConverter {
            permit: Arc::new(permit.expect("the semaphore is never closed")),
            converter: DownConverter::new(conversion.format),
            cuts_first_message: conversion.cuts_first_message,
            room: max_bytes.clamp(1, MAX_CONVERTED),
        }
    }

    /// Old clients list their partitions in one order, in which the last would never find room.
    pub(super) fn in_any_order<'a, T>(&self, partitions: &'a mut [T]) -> Vec<&'a mut T> {
        let mut shuffled = Vec::from_iter(partitions);
        self.rng.lock().shuffle(&mut shuffled);
        shuffled
    }
}

pub(super) struct ReplyConverter {
    permit: Arc<OwnedSemaphorePermit>,
    converter: DownConverter,
    cuts_first_message: bool,
    room: usize,
}

pub(super) enum Step {
    Converted,
    /// The reply is full, so the partition is left for another.
    NoRoom,
    /// The records had nothing that an old format can hold. The next are at this offset.
    ReadOn(Offset, ReadLimit),
}

impl ReplyConverter {
    /// Converts one partition's `records` in place.
    pub(super) async fn convert(
        &mut self,
        replica: &Arc<Replica>,
        records: &mut Records,
        position: &Position,
    ) -> Result<Step, ReplicaError> {
        if self.room == 0 || self.converter.is_spent() {
            return Ok(Step::NoRoom);
        }
        // The wait for the disk comes first and apart, or a long conversion would pass for a slow disk.
        records.load(replica, &mut 0).await?;
        let stored = std::mem::replace(records, Records::Copied(Bytes::new()));
        let (from, max_bytes) = (position.offset, position.max_bytes.min(self.room));
        // The permit goes with the work, which runs on if the client hangs up.
        let (permit, mut converter) = (self.permit.clone(), self.converter.clone());
        let work = blocking(move || {
            let _permit = permit;
            let stored = stored.into_bytes()?;
            let first_size = BatchHeader::parse(&stored)?.size();
            let converted = converter.convert(&stored, from, max_bytes)?;
            Ok((converter, converted, first_size))
        });
        let (converter, mut converted, first_size) = work.await.map_err(|error| match error {
            ReplicaError::Log(error) => replica.note_error(error),
            other => other,
        })?;
        self.converter = converter;
        if converted.messages.is_empty() {
            let limit = ReadLimit { max_bytes: MAX_CONVERTED, at_least_one_batch: true };
            let has_moved = converted.skipped_to > from;
            return Ok(if has_moved {
                Step::ReadOn(converted.skipped_to, limit)
            } else {
                Step::NoRoom
            });
        }
        // As in Kafka, a message that only the conversion has made too large is sent whole.
        if self.cuts_first_message && first_size > position.max_bytes {
            converted.messages.truncate(position.max_bytes);
        }
        self.room = self.room.saturating_sub(converted.messages.len());
        *records = Records::Copied(converted.messages.into());
        Ok(Step::Converted)
    }
}
