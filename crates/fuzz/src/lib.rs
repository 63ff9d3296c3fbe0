//! What the fuzz targets do with their input. There is a module for each, with two functions:
//!
//! - `check` panics if an invariant is broken. It gives `None` if the input was refused.
//! - `seeds` builds valid inputs for the fuzzer to start from.

pub mod batches;
pub mod frames;
pub mod internal_records;
pub mod jaas;
pub mod kraft_log;
pub mod legacy_messages;
pub mod segments;
pub mod znodes;

use std::fs;
use std::path::Path;

/// Writes a target's seeds where `cargo fuzz` looks for its corpus.
pub fn plant(target: &str, seeds: &[Vec<u8>]) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&corpus).unwrap();
    for (number, seed) in seeds.iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
    }
}

/// Runs `future` in virtual time.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(future)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_accepted(seeds: &[Vec<u8>], check: fn(&[u8]) -> Option<()>) {
        assert!(!seeds.is_empty());
        for seed in seeds {
            assert!(check(seed).is_some(), "{} is refused", seed.escape_ascii());
        }
    }

    #[test]
    fn every_seed_is_valid() {
        assert_accepted(&batches::seeds(), batches::check);
        assert_accepted(&frames::seeds(), frames::check);
        assert_accepted(&internal_records::seeds(), internal_records::check);
        assert_accepted(&jaas::seeds(), jaas::check);
        assert_accepted(&kraft_log::seeds(), kraft_log::check);
        assert_accepted(&legacy_messages::seeds(), legacy_messages::check);
        assert_accepted(&segments::seeds(), segments::check);
        assert_accepted(&znodes::seeds(), znodes::check);
    }
}
