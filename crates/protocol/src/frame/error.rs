//! Why a frame cannot be read or written.

/// Any of these closes the connection.
#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error("a frame of {size} bytes is outside the limit of {limit}")]
    Size { size: i32, limit: usize },
    #[error("a message has more than {0} fields")]
    TooManyFields(usize),
    #[error("malformed message: {0:?}")]
    Malformed(String),
    #[error("cannot encode a message: {0}")]
    Unencodable(String),
}
