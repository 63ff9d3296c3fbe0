//! The fields that several types of record have.

use std::time::Duration;

use klamm_coordinator::codec::{Malformed, Reader, TooLong, Writer};
use klamm_protocol::TopicId;
use uuid::Uuid;

/// The newest version of the values of offsets and classic groups, and the first flexible one.
pub(super) const FLEXIBLE: i16 = 4;

/// No structure has more than one tagged field.
const TAG: usize = 0;

/// Ends a structure, with its tagged field if anything was written to that.
pub(super) fn end_structure(value: &mut Writer, tagged: &Writer) {
    value.tagged_fields(tagged.written().map(|field| (TAG, field.to_vec())).as_slice());
}

/// Ends a structure, and reads its tagged field if it has that.
pub(super) fn tagged<'a, T>(
    value: &mut Reader<'a>,
    read: impl Fn(&mut Reader<'a>) -> Result<T, Malformed>,
) -> Result<Option<T>, Malformed> {
    let mut found = None;
    value.tagged_fields(|tag, mut field| {
        if tag == TAG {
            found = Some(read(&mut field)?);
        }
        Ok(())
    })?;
    Ok(found)
}

pub(super) fn encode_topic_id(id: TopicId, value: &mut Writer) {
    let (high, low) = id.0.as_u64_pair();
    value.i64(high.cast_signed());
    value.i64(low.cast_signed());
}

pub(super) fn decode_topic_id(value: &mut Reader) -> Result<TopicId, Malformed> {
    let (high, low) = (value.i64()?.cast_unsigned(), value.i64()?.cast_unsigned());
    Ok(TopicId(Uuid::from_u64_pair(high, low)))
}

/// A null array is read as an empty one.
pub(super) fn array<'a, T>(
    value: &mut Reader<'a>,
    element: impl Fn(&mut Reader<'a>) -> Result<T, Malformed>,
) -> Result<Vec<T>, Malformed> {
    (0..value.nullable_count()?.unwrap_or(0)).map(|_| element(value)).collect()
}

pub(super) fn millis(timeout: Duration) -> Result<i32, TooLong> {
    timeout.as_millis().try_into().map_err(|_| TooLong)
}
