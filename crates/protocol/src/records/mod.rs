//! Record batches (magic 2), as they are on the wire and on disk.
//!
//! A batch is a 61-byte header and a body of records, compressed as a whole. The checksum leaves
//! out the base offset and the leader epoch, so a leader assigns both without reading the body.
//!
//! A compressed body is read as a stream, and may expand to [`MAX_DECOMPRESSED_SIZE`]. A reader
//! holds one record and one of the codec's blocks at a time; only a rewrite holds a whole body.

mod batch;
mod builder;
mod codec;
mod compression;
mod error;
mod header;
mod marker;
mod reader;
mod record;
mod retain;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod valid;
mod validate;
mod varint;

pub use batch::{Batch, batches};
pub use builder::BatchBuilder;
pub use compression::{Compression, MAX_DECOMPRESSED_SIZE};
pub use error::{InvalidBatch, RecordError, RecordFault};
pub use header::{BatchHeader, HEADER_SIZE, TimestampType, set_leader_epoch};
pub use marker::{Marker, TxnOutcome, TxnProtocol};
pub use reader::Records;
pub use record::{Header, Headers, Record};
pub use retain::Retained;
pub use valid::ValidBatch;
pub use validate::{Budget, ProduceRules, validate, validate_up_to, validate_within};
