mod append;
mod compaction;
mod compaction_model;
mod costs;
mod damage;
mod dirs;
mod journal;
mod legacy;
mod lost_dirs;
mod model;
mod producers;
mod read;
mod recovery;
mod relocation;
mod retention;
mod rig;
mod runs;
mod space;
mod truncate;

use proptest::test_runner::{Config, RngSeed};

/// `PROPTEST_CASES` asks for a longer run.
pub(crate) fn seeded(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
