//! The appends that a journal held for a log which could not be loaded.
//!
//! The journal starts afresh without waiting for that log, so they are kept in the log's directory
//! until it loads. The file has each append's old end offset in 8 bytes, its size in 4, and its batches.

use bytes::{Buf, BufMut};
use klamm_protocol::Offset;

use crate::error::Result;
use crate::partition_dir::PartitionDir;
use crate::storage::names::KEPT_APPENDS;
use crate::storage::{SyncMode, checksum};

/// Blocks.
pub(crate) fn add(dir: &PartitionDir, appends: &[(Offset, &[u8])]) -> Result<()> {
    let mut body = read(dir)?.unwrap_or_default();
    for (old_end, batches) in appends {
        body.put_i64(old_end.0);
        body.put_u32(batches.len() as u32);
        body.put_slice(batches);
    }
    let path = dir.path().join(KEPT_APPENDS);
    dir.storage().replace(&path, &checksum::wrap(&body), SyncMode::Synced)?;
    dir.sync()
}

/// The file's body, for [`parse`]. Blocks.
pub(crate) fn read(dir: &PartitionDir) -> Result<Option<Vec<u8>>> {
    let path = dir.path().join(KEPT_APPENDS);
    let Some(file) = dir.storage().read(&path)? else { return Ok(None) };
    let body = checksum::unwrap(&file).unwrap_or_else(|| {
        tracing::error!("{path:?} is damaged, so the log lacks its last records");
        &[]
    });
    Ok(Some(body.to_vec()))
}

pub(crate) fn parse(mut body: &[u8]) -> Vec<(Offset, &[u8])> {
    let next = || {
        let (old_end, size) = (body.try_get_i64().ok()?, body.try_get_u32().ok()?);
        Some((Offset(old_end), body.split_off(..size as usize)?))
    };
    std::iter::from_fn(next).collect()
}

/// Blocks.
pub(crate) fn remove(dir: &PartitionDir) -> Result<()> {
    if dir.storage().remove(&dir.path().join(KEPT_APPENDS))? { dir.sync() } else { Ok(()) }
}
