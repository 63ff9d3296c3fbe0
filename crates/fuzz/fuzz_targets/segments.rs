#![no_main]

use klamm_fuzz::segments::{check, seeds};

libfuzzer_sys::fuzz_target!(init: klamm_fuzz::plant("segments", &seeds()), |input: &[u8]| {
    check(input);
});
