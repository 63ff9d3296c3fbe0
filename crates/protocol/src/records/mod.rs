//! Record batches (magic 2) and the messages before them, as they are on the wire and on disk.
//!
//! A batch is a 61-byte header and a body of records, compressed as a whole. The checksum leaves
//! out the base offset and the leader epoch, so a leader assigns both without reading the body.
//!
//! A compressed body is read as a stream, and may expand to [`MAX_DECOMPRESSED_SIZE`]. A reader
//! holds one record and one of the codec's blocks at a time; only a rewrite holds a whole body.
//!
//! A message of format 0 or 1 is read as a [`Batch`] that has no producer and no leader epoch. Only
//! logs that Kafka wrote hold such messages: those that a client produces become one batch.

mod batch;
mod builder;
mod codec;
mod compression;
mod down_convert;
mod error;
mod header;
mod legacy_message;
mod legacy_reader;
mod legacy_writer;
mod marker;
mod reader;
mod record;
mod retain;
mod rules;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod up_convert;
mod valid;
mod validate;
mod varint;

pub use batch::{Batch, batches};
pub use builder::BatchBuilder;
pub use compression::{Compression, MAX_DECOMPRESSED_SIZE};
pub use down_convert::{Converted, DownConverter};
pub use error::{InvalidBatch, RecordError, RecordFault};
pub use header::{BatchHeader, HEADER_SIZE, TimestampType, set_leader_epoch};
pub use legacy_message::LegacyFormat;
pub use marker::{Marker, TxnOutcome, TxnProtocol};
pub use reader::Records;
pub use record::{Header, Headers, Record};
pub use retain::Retained;
pub use rules::{Accepts, ProduceRules};
pub use valid::ValidBatch;
pub use validate::{Budget, validate, validate_up_to, validate_within};
