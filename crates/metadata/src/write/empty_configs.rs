//! Deletes config znodes that hold no settings, so that their names leave room in a listing.
//!
//! Kafka 3.9 and Klamm both read a missing config znode as one without settings. The deletion
//! follows the write that empties the znode, and goes by the store and not by an image: whether a
//! user's znode has children may depend on the other changes of the same commit.

use std::collections::BTreeSet;

use klamm_store::{MAX_MULTI_BYTES, Op, Refusal, Store, StoreError, children, until_answered};

use crate::znode::path::clients_of;
use crate::znode::{Path, kafka};

/// After this many refused multis, the empty znodes are left where they are.
const MAX_REFUSALS: usize = 5;

/// The znodes that may serve no purpose once the config znode at `path` has no settings.
pub(super) fn candidates(path: &Path) -> Vec<String> {
    match path {
        Path::ClientConfig(Some(user), _) => {
            vec![path.to_string(), clients_of(user), Path::UserConfig(user.clone()).to_string()]
        }
        Path::UserConfig(user) => vec![clients_of(user), path.to_string()],
        _ => vec![path.to_string()],
    }
}

/// Deletes each of `candidates` that has neither settings nor children that stay.
pub(super) async fn delete(
    store: &dyn Store,
    candidates: BTreeSet<String>,
) -> Result<(), StoreError> {
    let children_first: Vec<_> = candidates.into_iter().rev().collect();
    let mut refusals = 0;
    loop {
        let deletions = until_answered(|| next_deletions(store, &children_first)).await?;
        if deletions.is_empty() {
            return Ok(());
        }
        match store.multi(&deletions).await {
            // An unanswered multi is not sent again, but decided again. A znode that has been
            // created anew in the meantime may have the same version, and must stay.
            Ok(()) | Err(StoreError::Unavailable(_)) => {}
            Err(StoreError::Refused {
                reason: Refusal::BadVersion | Refusal::NoNode | Refusal::NotEmpty,
                ..
            }) if refusals < MAX_REFUSALS => refusals += 1,
            Err(error) => return Err(error),
        }
    }
}

/// As many deletions as fit in one multi. Each of `paths` comes before its parent.
async fn next_deletions(store: &dyn Store, paths: &[String]) -> Result<Vec<Op>, StoreError> {
    store.sync().await?;
    let (mut empty, mut versions) = (Vec::new(), Vec::new());
    for (path, znode) in paths.iter().zip(store.read(paths).await?) {
        if let Some(znode) = znode
            && kafka::Config::decode(&znode.data).is_ok_and(|stored| stored.config.is_empty())
        {
            empty.push(path.clone());
            versions.push(znode.stat.version);
        }
    }
    let mut staying: BTreeSet<_> = children(store, &empty).await?.into_iter().collect();
    let mut deletions = Vec::new();
    let mut bytes = 0;
    for (path, version) in empty.iter().zip(versions) {
        let prefix = format!("{path}/");
        let next_child = staying.range(prefix.clone()..).next();
        if next_child.is_some_and(|child| child.starts_with(&prefix)) {
            continue;
        }
        staying.remove(path);
        let deletion = Op::delete(path, Some(version));
        bytes += deletion.request_bytes();
        deletions.push(deletion);
        if bytes > MAX_MULTI_BYTES / 2 {
            break;
        }
    }
    Ok(deletions)
}
