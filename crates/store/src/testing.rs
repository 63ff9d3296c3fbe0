//! Fixtures for tests that use a store.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::{EmbeddedStore, Op, Store, Znode, ZooKeeperStore};

pub const SESSION_TIMEOUT: Duration = Duration::from_secs(30);

pub fn zookeeper_address() -> String {
    std::env::var("KLAMM_TEST_ZOOKEEPER").expect("scripts/test sets KLAMM_TEST_ZOOKEEPER")
}

/// Of a server before 3.6.
pub fn old_zookeeper_address() -> String {
    std::env::var("KLAMM_TEST_OLD_ZOOKEEPER").expect("scripts/test sets KLAMM_TEST_OLD_ZOOKEEPER")
}

/// Two levels that no other test uses.
pub fn new_chroot() -> String {
    format!("/metadata-{}/kafka", fastrand::u64(..))
}

pub fn zookeeper(chroot: &str) -> Arc<ZooKeeperStore> {
    zookeeper_at(&zookeeper_address(), chroot)
}

pub fn zookeeper_at(address: &str, chroot: &str) -> Arc<ZooKeeperStore> {
    Arc::new(ZooKeeperStore::open(&format!("{address}{chroot}"), SESSION_TIMEOUT))
}

pub async fn embedded(directory: impl AsRef<Path>) -> Arc<EmbeddedStore> {
    Arc::new(EmbeddedStore::open(&[directory.as_ref().to_owned()]).await.unwrap())
}

pub async fn read(store: &dyn Store, path: &str) -> Option<Znode> {
    store.read(&[path.to_owned()]).await.unwrap().remove(0)
}

pub async fn list(store: &dyn Store, path: &str) -> Vec<String> {
    let mut names = store.list(&[path.to_owned()]).await.unwrap().remove(0);
    names.sort();
    names
}

pub fn undo(creations: &[Op]) -> Vec<Op> {
    creations.iter().rev().map(|op| Op::delete(op.path(), None)).collect()
}
