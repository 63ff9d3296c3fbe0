//! `klamm-bench sync-cost`: a small write and an `fdatasync`, on a fixed schedule.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::error::Result;
use crate::schedule::{Pace, Schedule};

const RECORD: [u8; 100] = [b'x'; 100];
const PAGE: [u8; 4096] = [0; 4096];
const PREALLOCATED_PAGES: usize = 256;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A file to create, on the disk to measure.
    #[arg(long)]
    file: PathBuf,
    #[command(flatten)]
    pace: Pace,
    /// Overwrites a file that is already on the disk, so that no sync has a new size to record.
    #[arg(long)]
    preallocated: bool,
}

pub(crate) fn run(options: Options) -> Result<()> {
    let mut file = File::create_new(&options.file)?;
    if options.preallocated {
        // Real zeros, since the first write to an extent from `fallocate` changes metadata too.
        // A page at a time, or the kernel may cache, and then write back, much larger pieces.
        for _ in 0..PREALLOCATED_PAGES {
            file.write_all(&PAGE)?;
        }
    }
    file.sync_all()?;
    let size = file.metadata()?.len();

    let mut schedule = Schedule::start(&options.pace)?;
    let mut position = 0;
    while !schedule.is_over() {
        if options.preallocated && position + RECORD.len() as u64 > size {
            position = 0;
        }
        let start = schedule.wait_for_next();
        file.write_all_at(&RECORD, position)?;
        file.sync_data()?;
        schedule.record(start.elapsed());
        position += RECORD.len() as u64;
    }
    schedule.report();
    Ok(())
}
