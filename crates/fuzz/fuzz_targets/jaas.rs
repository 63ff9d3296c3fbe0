#![no_main]

use klamm_fuzz::jaas::{check, seeds};

libfuzzer_sys::fuzz_target!(init: klamm_fuzz::plant("jaas", &seeds()), |input: &[u8]| {
    check(input);
});
