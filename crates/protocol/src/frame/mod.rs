//! Requests and responses as they cross a socket: a size, a header and a message.

mod encode;
mod error;
mod guard;
mod limits;

use bytes::{Buf, Bytes};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Message, Request};

pub use encode::{Hole, encode_request, encode_response, records_placeholder};
pub use error::FrameError;
pub use limits::SIZE_PREFIX;
use limits::{MAX_FIELDS, MAX_LISTING_FIELDS};

use crate::messages::{RequestHeader, ResponseHeader, request_header_version};

/// The length of the frame that `buffer` starts with, prefix included, once the prefix is there.
pub fn frame_length(mut buffer: &[u8], limit: usize) -> Result<Option<usize>, FrameError> {
    let Ok(size) = buffer.try_get_i32() else { return Ok(None) };
    match usize::try_from(size) {
        Ok(size) if size <= limit => Ok(Some(SIZE_PREFIX + size)),
        _ => Err(FrameError::Size { size, limit }),
    }
}

/// Decodes an untrusted message. Its strings and bytes are slices of `bytes`: copy what you keep.
pub fn decode<T: Decodable>(mut bytes: Bytes, version: i16) -> Result<T, FrameError> {
    guard::decode(&mut bytes, version)
}

/// As [`decode`], and also estimates the bytes of memory that the message's fields take.
pub fn decode_and_weigh<T: Decodable>(
    mut bytes: Bytes,
    version: i16,
) -> Result<(T, usize), FrameError> {
    guard::decode_and_weigh(&mut bytes, version, MAX_FIELDS)
}

/// Decodes a consumer's subscription or assignment, which opens with its version. A later version
/// only adds fields at the end.
pub fn decode_embedded<T: Decodable + Message>(bytes: &Bytes) -> Option<T> {
    let mut bytes = bytes.clone();
    let version = bytes.try_get_i16().ok().filter(|version| *version >= 0)?;
    decode(bytes, version.min(T::VERSIONS.max)).ok()
}

/// The reverse of [`decode_embedded`].
pub fn encode_embedded(message: &impl Encodable, version: i16) -> Result<Bytes, FrameError> {
    let mut bytes = version.to_be_bytes().to_vec();
    let encoded = message.encode(&mut bytes, version);
    encoded.map(|()| bytes.into()).map_err(|error| FrameError::Unencodable(error.to_string()))
}

/// Takes the header off a request frame, leaving the message. The API need not be a known one.
pub fn decode_request_header(frame: &mut Bytes) -> Result<RequestHeader, FrameError> {
    let mut start = &frame[..];
    let (Ok(key), Ok(version)) = (start.try_get_i16(), start.try_get_i16()) else {
        return Err(FrameError::Malformed("the header is cut short".into()));
    };
    guard::decode(frame, request_header_version(key, version))
}

/// Decodes the frame that answers an `R`, into its correlation id and its message.
pub fn decode_response<R: Request>(
    frame: Bytes,
    version: i16,
) -> Result<(i32, R::Response), FrameError> {
    decode_response_within::<R>(frame, version, MAX_FIELDS)
}

/// As [`decode_response`], for a reply that may list a whole cluster. It may have as many fields as
/// it has bytes, so a short one still reserves little memory.
pub fn decode_long_response<R: Request>(
    frame: Bytes,
    version: i16,
) -> Result<(i32, R::Response), FrameError> {
    let max_fields = frame.len().clamp(MAX_FIELDS, MAX_LISTING_FIELDS);
    decode_response_within::<R>(frame, version, max_fields)
}

fn decode_response_within<R: Request>(
    mut frame: Bytes,
    version: i16,
    max_fields: usize,
) -> Result<(i32, R::Response), FrameError> {
    let header: ResponseHeader = guard::decode(&mut frame, R::Response::header_version(version))?;
    let (response, _) = guard::decode_and_weigh(&mut frame, version, max_fields)?;
    Ok((header.correlation_id, response))
}

#[cfg(test)]
mod tests;
