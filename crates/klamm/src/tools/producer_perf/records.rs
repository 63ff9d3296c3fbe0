//! The keys and values that are written.

use std::fs;
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};

use bytes::Bytes;
use clap::{ArgGroup, value_parser};
use fastrand::Rng;
use klamm_client::NewRecord;
use klamm_protocol::{Clock, SystemClock};
use regex::bytes::Regex;

use crate::result::CliResult;

/// Values are cut from a pool of letters, which is far larger than a batch so that a codec finds no
/// more repetition than in values made afresh.
const POOL_BYTES: usize = 4 << 20;
const MAX_RECORD_BYTES: i64 = 64 << 20;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("payload").required(true))]
pub(super) struct RecordArgs {
    /// Each value is this many random capital letters
    #[arg(long, group = "payload", value_name = "BYTES")]
    #[arg(value_parser = value_parser!(u32).range(1..=MAX_RECORD_BYTES))]
    record_size: Option<u32>,
    /// Each value is a random line of this file
    #[arg(long, group = "payload", value_name = "FILE")]
    payload_file: Option<PathBuf>,
    /// Each value is the record's number, from 0
    #[arg(long, group = "payload")]
    payload_monotonic: bool,
    /// What separates the values in that file [default: the end of a line]
    #[arg(long, value_name = "REGEX")]
    payload_delimiter: Option<String>,
    /// How keys are chosen: not at all, in turn, or at random
    #[arg(long, value_enum, ignore_case = true, default_value = "none")]
    key_distribution: KeyDistribution,
    /// Keys are the numbers below this
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u64).range(1..))]
    record_key_range: Option<u64>,
    /// The same seed gives the same records
    #[arg(long, value_name = "NUMBER", default_value_t = 0, allow_negative_numbers = true)]
    random_seed: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum KeyDistribution {
    None,
    Range,
    Random,
}

enum Values {
    Letters { pool: Bytes, size: usize, next: usize },
    OneOf(Vec<Bytes>),
    Numbers,
}

pub(super) struct Records {
    values: Values,
    keys: Option<(KeyDistribution, u64)>,
    rng: Rng,
}

impl Records {
    pub(super) fn new(args: &RecordArgs) -> CliResult<Self> {
        if (args.key_distribution == KeyDistribution::None) != args.record_key_range.is_none() {
            return Err(
                "--record-key-range goes with a --key-distribution of range or random.".into()
            );
        }
        let mut rng = Rng::with_seed(args.random_seed.cast_unsigned());
        let values = if let Some(size) = args.record_size {
            let size = size as usize;
            let pool = (0..POOL_BYTES + size).map(|_| rng.u8(b'A'..=b'Z')).collect();
            Values::Letters { pool, size, next: 0 }
        } else if let Some(path) = &args.payload_file {
            Values::OneOf(read_payloads(path, args.payload_delimiter.as_deref())?)
        } else {
            Values::Numbers
        };
        let keys = args.record_key_range.map(|range| (args.key_distribution, range));
        Ok(Self { values, keys, rng })
    }

    pub(super) fn make(&mut self, number: u64) -> NewRecord {
        let key = self.keys.map(|(distribution, range)| match distribution {
            KeyDistribution::Random => self.rng.u64(..range),
            _ => number % range,
        });
        let value = match &mut self.values {
            Values::Letters { pool, size, next } => {
                let value = pool.slice(*next..*next + *size);
                *next = (*next + *size) % POOL_BYTES;
                value
            }
            Values::OneOf(values) => values[self.rng.usize(..values.len())].clone(),
            Values::Numbers => number.to_string().into(),
        };
        let key = key.map(|key| key.to_string().into());
        NewRecord { timestamp: SystemClock.now(), key, value: Some(value), headers: Vec::new() }
    }
}

fn read_payloads(path: &Path, delimiter: Option<&str>) -> CliResult<Vec<Bytes>> {
    writeln!(io::stdout(), "Reading payloads from: {}", path::absolute(path)?.display())?;
    let bytes = fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let pattern = delimiter.filter(|text| *text != r"\n").unwrap_or(r"\r\n|\r|\n");
    let pattern = Regex::new(pattern)
        .map_err(|_| format!("--payload-delimiter {pattern} is an invalid regex."))?;
    let mut values: Vec<_> = pattern.split(text.as_bytes()).map(Bytes::copy_from_slice).collect();
    values.pop_if(|last| last.is_empty());
    if values.is_empty() {
        return Err(format!("{} is empty.", path.display()).into());
    }
    writeln!(io::stdout(), "Number of records read: {}", values.len())?;
    Ok(values)
}
