#![no_main]

use klamm_fuzz::legacy_messages::{check, seeds};

libfuzzer_sys::fuzz_target!(init: klamm_fuzz::plant("legacy_messages", &seeds()), |input: &[u8]| {
    check(input);
});
