//! What one step of any decoder may end in.

use std::fmt;

/// Why a codec stopped.
pub(super) enum DecodeError {
    OverLimit,
    Corrupt(String),
}

impl<E: fmt::Display> From<E> for DecodeError {
    fn from(cause: E) -> Self {
        Self::Corrupt(cause.to_string())
    }
}

/// Whether a codec has more to give.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StreamState {
    More,
    Done,
}

pub(super) fn take<'a>(input: &mut &'a [u8], length: usize) -> Result<&'a [u8], DecodeError> {
    Ok(input.split_off(..length).ok_or(CUT_SHORT)?)
}

pub(super) const CUT_SHORT: &str = "it is cut short";
