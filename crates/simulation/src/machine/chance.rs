//! Every choice of a run follows from its seed, the order of hash maps included.

use std::ffi::c_uint;
use std::ops::RangeInclusive;
use std::time::Duration;

pub(crate) fn seed(seed: u64) {
    // Neighbouring seeds would otherwise begin with related numbers.
    fastrand::seed(fastrand::Rng::with_seed(seed).u64(..));
}

pub(crate) fn one_in(count: u32) -> bool {
    fastrand::u32(..count) == 0
}

pub(crate) fn millis(range: RangeInclusive<u64>) -> Duration {
    Duration::from_millis(fastrand::u64(range))
}

/// Mostly a time in `usual`, and once in a hundred a far longer one.
pub(crate) fn latency(usual: RangeInclusive<u64>) -> Duration {
    millis(if one_in(100) { 5..=80 } else { usual })
}

/// Panics if there is nothing to choose from.
pub(crate) fn pick<T: Copy>(choices: &[T]) -> T {
    choices[fastrand::usize(..choices.len())]
}

/// About half of `choices`, in order.
pub(crate) fn some_of<T: Copy>(choices: &[T]) -> Vec<T> {
    choices.iter().copied().filter(|_| fastrand::bool()).collect()
}

/// Stands in for the C library's function. The standard library keys its hash maps with it, and
/// from those tokio draws the order in which it wakes tasks and polls a `select!`.
#[expect(unsafe_code)]
#[unsafe(no_mangle)]
unsafe extern "C" fn getrandom(buffer: *mut u8, length: usize, _flags: c_uint) -> isize {
    for index in 0..length {
        // SAFETY: the caller lends `length` writable bytes, as it would to the C library.
        unsafe { buffer.add(index).write(fastrand::u8(..)) };
    }
    length as isize
}
