//! The batch that a run sends.

use std::iter;

use klamm_protocol::records::{BatchBuilder, Compression};
use klamm_protocol::{Clock, SystemClock};

/// Values are drawn from this many words, which lz4 shrinks to about 60% and zstd to about 30%.
const VOCABULARY: usize = 500;

#[derive(clap::Args)]
pub(crate) struct Shape {
    /// Records in a batch.
    #[arg(long)]
    pub(crate) records: usize,
    /// Bytes in a record's value.
    #[arg(long)]
    value_size: usize,
    #[arg(long, value_parser = compression)]
    compression: Compression,
}

impl Shape {
    /// The same text in every run.
    pub(crate) fn batch(&self) -> Vec<u8> {
        let mut rng = fastrand::Rng::with_seed(0);
        let mut word =
            || (0..rng.usize(3..10)).map(|_| rng.u8(b'a'..=b'z')).chain([b' ']).collect();
        let words: Vec<Vec<u8>> = iter::repeat_with(&mut word).take(VOCABULARY).collect();
        let mut text = iter::repeat_with(|| &words[rng.usize(..VOCABULARY)]).flatten().copied();

        let mut builder = BatchBuilder::new(self.compression, SystemClock.now());
        for _ in 0..self.records {
            let value: Vec<u8> = text.by_ref().take(self.value_size).collect();
            builder.push(None, Some(&value));
        }
        builder.finish().to_vec()
    }
}

fn compression(name: &str) -> Result<Compression, &'static str> {
    Compression::ALL.into_iter().find(|codec| codec.to_string() == name).ok_or("no such codec")
}
