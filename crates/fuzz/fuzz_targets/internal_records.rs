#![no_main]

use klamm_fuzz::internal_records::{check, seeds};

libfuzzer_sys::fuzz_target!(init: klamm_fuzz::plant("internal_records", &seeds()), |input: &[u8]| {
    check(input);
});
