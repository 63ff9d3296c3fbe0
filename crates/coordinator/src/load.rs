//! Rebuilds a state machine by replaying its partition.

use std::time::Duration;

use klamm_blocking::blocking;
use klamm_protocol::messages::Malformed;
use klamm_protocol::records::{Batch, InvalidBatch, batches};
use klamm_protocol::{ErrorCode, Offset};
use tokio::time::sleep;

use crate::record::{RawRecord, StateRecord};
use crate::{Origin, StateLog, StateMachine};

const STORAGE_RETRY: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub(crate) enum LoadError {
    #[error("reading from offset {0} failed: {1}")]
    Read(Offset, ErrorCode),
    #[error("the batch at offset {0} is damaged: {1}")]
    Batch(Offset, InvalidBatch),
    #[error("the record at offset {0} is malformed: {1}")]
    Record(Offset, Malformed),
    #[error("there is no whole batch at offset {0}")]
    Incomplete(Offset),
}

/// Replays up to the log's end, not its watermark: what a leader holds will commit in its epoch.
pub(crate) async fn load<M: StateMachine>(machine: M, log: &dyn StateLog) -> Result<M, LoadError> {
    let mut replay = Replay { machine, next: Offset(0) };
    loop {
        let from = replay.next;
        let bytes = match log.read(from).await {
            // Descriptors may have run out. A disk that has failed ends the epoch instead.
            Err(ErrorCode::KafkaStorageError) => {
                sleep(STORAGE_RETRY).await;
                continue;
            }
            read => read.map_err(|code| LoadError::Read(from, code))?,
        };
        if bytes.is_empty() {
            return Ok(replay.machine);
        }
        replay = blocking(move || replay.batches(&bytes)).await?;
        if replay.next <= from {
            return Err(LoadError::Incomplete(from));
        }
    }
}

struct Replay<M> {
    machine: M,
    next: Offset,
}

impl<M: StateMachine> Replay<M> {
    fn batches(mut self, bytes: &[u8]) -> Result<Self, LoadError> {
        for batch in batches(bytes) {
            let batch = batch.map_err(|error| LoadError::Batch(self.next, error))?;
            self.batch(&batch)?;
            self.next = batch.header().next_offset();
        }
        Ok(self)
    }

    fn batch(&mut self, batch: &Batch) -> Result<(), LoadError> {
        let header = batch.header();
        let damaged = |error| LoadError::Batch(header.base_offset(), error);
        batch.check_crc().map_err(damaged)?;
        let transaction = header.producer().filter(|_| header.is_transactional()).map(|(id, _)| id);
        if header.is_control() {
            if let (Some(producer), Some(marker)) = (transaction, batch.marker()) {
                self.machine.apply_marker(producer, marker.outcome);
            }
            return Ok(());
        }
        let (mut records, mut raw) = (batch.records(), RawRecord::default());
        while let Some(record) = records.next().map_err(damaged)? {
            let offset = record.offset;
            raw.copy_from(record);
            match M::Record::decode(&raw) {
                Ok(Some(record)) => self.machine.apply(record, Origin { offset, transaction }),
                Ok(None) => {}
                Err(error) => return Err(LoadError::Record(offset, error)),
            }
        }
        Ok(())
    }
}
