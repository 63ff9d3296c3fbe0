//! Writes frames, leaving holes where records will be sent straight from their files.

use std::ops::Range;

use bytes::buf::UninitSlice;
use bytes::{BufMut, Bytes};
use kafka_protocol::messages::{RequestHeader, ResponseHeader};
use kafka_protocol::protocol::buf::ByteBufMut;
use kafka_protocol::protocol::{Encodable, HeaderVersion, Request, StrBytes};

use super::{FrameError, SIZE_PREFIX};
use crate::messages::put_varint;

/// Recognised by its address, so no client's bytes can pass for it. The value is no text, so that
/// a linker that merges equal constants cannot give another field the same address.
static PLACEHOLDER: [u8; 8] = *b"\xffrecords";

/// The value for a `records` field that [`encode_response`] turns into a [`Hole`].
pub fn records_placeholder() -> Bytes {
    Bytes::from_static(&PLACEHOLDER)
}

/// A position in the output, before which the caller has to send the records of one placeholder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hole(pub usize);

/// Appends a request's frame to `out`.
pub fn encode_request<R: Request>(
    out: &mut Vec<u8>,
    correlation_id: i32,
    client_id: StrBytes,
    version: i16,
    request: &R,
) -> Result<(), FrameError> {
    let header = RequestHeader::default()
        .with_request_api_key(R::KEY)
        .with_request_api_version(version)
        .with_correlation_id(correlation_id)
        .with_client_id(Some(client_id));
    let mut frame = Frame::begin(out, &[], false);
    frame.put_message(&header, R::header_version(version))?;
    frame.put_message(request, version)?;
    frame.finish().map(drop)
}

/// Appends a response's frame to `out`. `hole_sizes` has the size of the records that each
/// placeholder stands for, in the order of the message.
pub fn encode_response<R: Encodable + HeaderVersion>(
    out: &mut Vec<u8>,
    correlation_id: i32,
    version: i16,
    response: &R,
    hole_sizes: &[usize],
) -> Result<Vec<Hole>, FrameError> {
    let header_version = R::header_version(version);
    let mut frame = Frame::begin(out, hole_sizes, header_version > 0);
    let header = ResponseHeader::default().with_correlation_id(correlation_id);
    frame.put_message(&header, header_version)?;
    frame.put_message(response, version)?;
    frame.finish()
}

struct Frame<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
    hole_sizes: &'a [usize],
    holes: Vec<Hole>,
    /// Whether lengths are varints.
    flexible: bool,
}

impl<'a> Frame<'a> {
    fn begin(out: &'a mut Vec<u8>, hole_sizes: &'a [usize], flexible: bool) -> Self {
        let start = out.len();
        out.put_i32(0);
        Self { out, start, hole_sizes, holes: Vec::with_capacity(hole_sizes.len()), flexible }
    }

    fn put_message(&mut self, message: &impl Encodable, version: i16) -> Result<(), FrameError> {
        message.encode(self, version).map_err(|error| {
            self.out.truncate(self.start);
            FrameError::Unencodable(error.to_string())
        })
    }

    /// Replaces the placeholder's length, which was just written, by that of its records.
    fn put_hole(&mut self) {
        let size = self.hole_sizes[self.holes.len()];
        if self.flexible {
            self.out.pop();
            put_varint(self.out, size + 1);
        } else {
            self.out.truncate(self.out.len() - size_of::<u32>());
            self.out.put_u32(size as u32);
        }
        self.holes.push(Hole(self.out.len()));
    }

    fn finish(self) -> Result<Vec<Hole>, FrameError> {
        let body = self.start + SIZE_PREFIX;
        let size = self.out.len() - body + self.hole_sizes.iter().sum::<usize>();
        let Ok(size) = i32::try_from(size) else {
            self.out.truncate(self.start);
            return Err(FrameError::Unencodable(format!("{size} bytes do not fit a frame")));
        };
        self.out[self.start..body].copy_from_slice(&size.to_be_bytes());
        Ok(self.holes)
    }
}

#[expect(unsafe_code, reason = "BufMut is an unsafe trait")]
// SAFETY: the three methods that carry the trait's contract are those of the inner `Vec`.
unsafe impl BufMut for Frame<'_> {
    fn remaining_mut(&self) -> usize {
        self.out.remaining_mut()
    }

    unsafe fn advance_mut(&mut self, count: usize) {
        // SAFETY: the caller has initialised `count` bytes of `chunk_mut`, which is the `Vec`'s.
        unsafe { self.out.advance_mut(count) }
    }

    fn chunk_mut(&mut self) -> &mut UninitSlice {
        self.out.chunk_mut()
    }

    #[inline]
    fn put_slice(&mut self, bytes: &[u8]) {
        if std::ptr::eq(bytes, PLACEHOLDER.as_slice()) {
            self.put_hole();
        } else {
            self.out.extend_from_slice(bytes);
        }
    }
}

impl ByteBufMut for Frame<'_> {
    fn offset(&self) -> usize {
        self.out.offset()
    }

    fn seek(&mut self, offset: usize) {
        self.out.seek(offset);
    }

    fn range(&mut self, range: Range<usize>) -> &mut [u8] {
        self.out.range(range)
    }
}
