#![no_main]

use klamm_fuzz::kraft_log::{check, seeds};

libfuzzer_sys::fuzz_target!(init: klamm_fuzz::plant("kraft_log", &seeds()), |input: &[u8]| {
    check(input);
});
