#![no_main]

use klamm_fuzz::batches::{check, seeds};

libfuzzer_sys::fuzz_target!(init: klamm_fuzz::plant("batches", &seeds()), |input: &[u8]| {
    check(input);
});
