//! The four compression codecs, in the framings that Kafka's clients write.

mod body;
mod gzip;
mod lz4;
mod snappy;
mod window;
mod zstd;

use std::fmt;

pub(super) use body::Body;

use super::InvalidBatch;

/// The most that a batch may decompress to. It is more than the largest request that a broker
/// accepts by default, so whatever could be sent uncompressed can be sent compressed.
pub const MAX_DECOMPRESSED_SIZE: usize = 128 << 20;

/// A codec, numbered as in a batch's attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None = 0,
    Gzip = 1,
    Snappy = 2,
    Lz4 = 3,
    Zstd = 4,
}

impl Compression {
    pub const ALL: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];

    pub(super) fn from_id(id: u8) -> Result<Self, InvalidBatch> {
        Self::ALL.get(usize::from(id)).copied().ok_or(InvalidBatch::UnknownCompression(id))
    }

    /// Compresses a batch's body. Only gzip and zstd have levels.
    pub(super) fn compress(self, body: Vec<u8>, level: Option<i32>) -> Vec<u8> {
        let compressed = match self {
            Self::None => return body,
            Self::Gzip => gzip::compress(&body, level),
            Self::Snappy => snappy::compress(&body),
            Self::Lz4 => lz4::compress(&body),
            Self::Zstd => zstd::compress(&body, level),
        };
        compressed.expect("compressing from memory to memory cannot fail")
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::None => "none",
            Self::Gzip => "gzip",
            Self::Snappy => "snappy",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
        })
    }
}

/// Why a codec stopped.
enum Failure {
    OverLimit,
    Corrupt(String),
}

impl<E: fmt::Display> From<E> for Failure {
    fn from(cause: E) -> Self {
        Self::Corrupt(cause.to_string())
    }
}

/// Whether a codec has more to give.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    More,
    Done,
}

fn take<'a>(input: &mut &'a [u8], length: usize) -> Result<&'a [u8], Failure> {
    Ok(input.split_off(..length).ok_or(CUT_SHORT)?)
}

const CUT_SHORT: &str = "it is cut short";
