//! The zigzag varints that records are made of.

/// Takes a 32-bit varint from the front of `input`.
#[inline]
pub(super) fn take_i32(input: &mut &[u8]) -> Option<i32> {
    let zigzag = take_unsigned(input, 5)? as u32;
    Some((zigzag >> 1) as i32 ^ -((zigzag & 1) as i32))
}

/// Takes a 64-bit varint from the front of `input`.
#[inline]
pub(super) fn take_i64(input: &mut &[u8]) -> Option<i64> {
    let zigzag = take_unsigned(input, 10)?;
    Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

/// Takes a length or a count, which may not be negative.
#[inline]
pub(super) fn take_size(input: &mut &[u8]) -> Option<usize> {
    usize::try_from(take_i32(input)?).ok()
}

#[inline]
fn take_unsigned(input: &mut &[u8], max_bytes: u32) -> Option<u64> {
    let mut value = 0;
    for position in 0..max_bytes {
        let byte = *input.split_off_first()?;
        value |= u64::from(byte & 0x7f) << (7 * position);
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// Appends a varint. One that fits 32 bits has the same bytes in either width.
pub(super) fn put(output: &mut Vec<u8>, value: i64) {
    let mut rest = zigzag(value);
    while rest >= 0x80 {
        output.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    output.push(rest as u8);
}

/// The number of bytes that [`put`] appends.
pub(super) fn size(value: i64) -> usize {
    (zigzag(value) | 1).ilog2() as usize / 7 + 1
}

fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}
