//! Counts what validation asks of Rust's allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use bytes::Bytes;

use super::*;

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[expect(unsafe_code, reason = "an allocator cannot be written without it")]
// SAFETY: every call goes to the system allocator unchanged, and counting does not allocate.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The outcome of `work`, and the sum of all that it has allocated.
pub(super) fn allocated_by<T>(work: impl FnOnce() -> T) -> (T, usize) {
    let before = ALLOCATED.get();
    (work(), ALLOCATED.get() - before)
}

fn allocated_by_validating(batch: &Bytes) -> usize {
    let batch = batch.clone();
    allocated_by(|| validate(batch, &LENIENT).unwrap()).1
}

#[test]
fn an_uncompressed_batch_allocates_nothing() {
    assert_eq!(allocated_by_validating(&testing::batch(&["value"]).to_vec().into()), 0);
}

#[test]
fn a_compressed_batch_is_streamed_through_buffers_that_are_kept() {
    let value = "a".repeat(1000);
    for compression in Compression::ALL {
        let batch = Bytes::from(testing::compressed(compression, &[&*value; 2000]).to_vec());
        assert!(allocated_by_validating(&batch) < 1 << 20, "{compression}");
        let copy_of_input = if compression == Compression::Gzip { batch.len() } else { 0 };
        assert!(allocated_by_validating(&batch) <= copy_of_input, "{compression}");
    }
}
