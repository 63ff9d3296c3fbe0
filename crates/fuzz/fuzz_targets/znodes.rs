#![no_main]

use klamm_fuzz::znodes::{check, seeds};

libfuzzer_sys::fuzz_target!(init: klamm_fuzz::plant("znodes", &seeds()), |input: &[u8]| {
    check(input);
});
