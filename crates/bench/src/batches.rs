//! The batches that a run sends.

use std::iter;

use bytes::Bytes;
use klamm_protocol::records::{BatchBuilder, Compression};
use klamm_protocol::{Clock, SystemClock};

/// Values are drawn from this many words, which lz4 shrinks to about 60% and zstd to about 30%.
const VOCABULARY: usize = 500;

#[derive(clap::Args)]
pub(crate) struct BatchOptions {
    /// Records in a batch.
    #[arg(long)]
    pub(crate) records: usize,
    /// Bytes in a record's value.
    #[arg(long)]
    value_size: usize,
    #[arg(long, value_parser = compression)]
    compression: Compression,
    /// Records cycle over this many keys, rounded up to whole batches. With 0 they have none.
    #[arg(long, default_value_t = 0)]
    keys: usize,
}

impl BatchOptions {
    /// As many batches as hold every key. They all have the same values.
    pub(crate) fn batches(&self) -> Vec<Bytes> {
        let values = self.values();
        let first_keys = (0..self.keys.max(1)).step_by(values.len().max(1));
        first_keys.map(|first_key| self.fill(self.builder(), &values, first_key)).collect()
    }

    pub(crate) fn builder(&self) -> BatchBuilder {
        BatchBuilder::new(self.compression, SystemClock.now())
    }

    pub(crate) fn fill(
        &self,
        mut builder: BatchBuilder,
        values: &[Vec<u8>],
        first_key: usize,
    ) -> Bytes {
        for (key, value) in (first_key..).zip(values) {
            builder.push((self.keys > 0).then_some(&key.to_be_bytes()), Some(value));
        }
        builder.finish().to_vec().into()
    }

    /// The values of one batch: the same text in every run.
    pub(crate) fn values(&self) -> Vec<Vec<u8>> {
        let mut rng = fastrand::Rng::with_seed(0);
        let mut word =
            || (0..rng.usize(3..10)).map(|_| rng.u8(b'a'..=b'z')).chain([b' ']).collect();
        let words: Vec<Vec<u8>> = iter::repeat_with(&mut word).take(VOCABULARY).collect();
        let mut text = iter::repeat_with(|| &words[rng.usize(..VOCABULARY)]).flatten().copied();
        (0..self.records).map(|_| text.by_ref().take(self.value_size).collect()).collect()
    }
}

fn compression(name: &str) -> Result<Compression, &'static str> {
    Compression::ALL.into_iter().find(|codec| codec.to_string() == name).ok_or("no such codec")
}
