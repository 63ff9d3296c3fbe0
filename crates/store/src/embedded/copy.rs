//! Copies the store's file into memory while a broker may be writing to it.
//!
//! Two equal reads in a row show the file as it was at one moment. That is what a crash at that
//! moment would leave, and redb recovers its last commit from it. The file is neither locked nor
//! changed, and only a user who may read it gets a copy.

use std::error::Error;
use std::fs;
use std::path::Path;

use redb::backends::InMemoryBackend;
use redb::{Database, StorageBackend};

const MAX_READS: usize = 1000;

pub(super) fn open(path: &Path) -> Result<Database, Box<dyn Error>> {
    let bytes = read_at_one_moment(path)?;
    let backend = InMemoryBackend::new();
    backend.set_len(bytes.len() as u64)?;
    backend.write(0, &bytes)?;
    Ok(Database::builder().create_with_backend(backend)?)
}

fn read_at_one_moment(path: &Path) -> Result<Vec<u8>, Box<dyn Error>> {
    let mut last = fs::read(path)?;
    for _ in 0..MAX_READS {
        let next = fs::read(path)?;
        if next == last {
            return Ok(next);
        }
        last = next;
    }
    Err("it changes faster than it can be read: try again".into())
}
