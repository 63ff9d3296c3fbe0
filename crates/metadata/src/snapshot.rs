//! Reads the whole tree as it was at one moment, while brokers write to it.
//!
//! A store reports a change before any read shows that change or a later one. So the changed znodes
//! are read again until a round of reads ends with no report.

use std::collections::{BTreeMap, BTreeSet};

use klamm_store::{Store, StoreError, Znode, children, descendants};

const MAX_ROUNDS: usize = 10_000;

/// Every znode below the root, without ZooKeeper's own.
pub(crate) async fn all_paths(store: &dyn Store) -> Result<Vec<String>, StoreError> {
    store.sync().await?;
    let mut paths = children(store, &["/".to_owned()]).await?;
    paths.retain(|path| is_copied(path));
    paths.extend(descendants(store, &paths).await?);
    Ok(paths)
}

fn is_copied(path: &str) -> bool {
    !matches!(path.split('/').nth(1), None | Some("" | "zookeeper"))
}

pub(crate) async fn read_tree(store: &dyn Store) -> Result<BTreeMap<String, Znode>, StoreError> {
    let mut watch = store.watch().await?;
    let mut stale = all_paths(store).await?;
    let mut tree = BTreeMap::new();
    for _ in 0..MAX_ROUNDS {
        let found = store.read(&stale).await?;
        for (path, znode) in stale.into_iter().zip(found) {
            match znode {
                Some(znode) => tree.insert(path, znode),
                None => tree.remove(&path),
            };
        }
        let mut changed = BTreeSet::new();
        while let Some(path) = watch.try_next()? {
            if is_copied(&path) {
                changed.insert(path);
            }
        }
        if changed.is_empty() {
            return Ok(tree);
        }
        // A watch need not report the children of a znode that has never been listed.
        let new: Vec<_> =
            changed.iter().filter(|path| !tree.contains_key(*path)).cloned().collect();
        if !new.is_empty() {
            changed.extend(descendants(store, &new).await?);
        }
        stale = changed.into_iter().collect();
    }
    Err(StoreError::Unusable(format!("{store} changes faster than it can be read: try again")))
}
