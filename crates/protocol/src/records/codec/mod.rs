//! The four compression codecs, in the framings that Kafka's clients write.

mod body;
mod checks;
mod gzip;
mod lz4;
mod lz4_block_end;
mod snappy;
mod step;
mod window;
mod zstd;

pub(super) use body::Body;
pub(super) use checks::Checks;
pub(super) use lz4::use_format_0_header_checksum;

use super::Compression;

/// Compresses a batch's body. Only gzip and zstd have levels.
pub(super) fn compress(compression: Compression, body: Vec<u8>, level: Option<i32>) -> Vec<u8> {
    let compressed = match compression {
        Compression::None => return body,
        Compression::Gzip => gzip::compress(&body, level),
        Compression::Snappy => snappy::compress(&body),
        Compression::Lz4 => lz4::compress(&body),
        Compression::Zstd => zstd::compress(&body, level),
    };
    compressed.expect("compressing from memory to memory cannot fail")
}
