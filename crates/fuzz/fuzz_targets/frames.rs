#![no_main]

use klamm_fuzz::frames::{check, seeds};

libfuzzer_sys::fuzz_target!(init: klamm_fuzz::plant("frames", &seeds()), |input: &[u8]| {
    check(input);
});
