//! What every store must do. Each test runs on all of them.

use std::collections::BTreeSet;

use klamm_store::testing::{self, list, read};
use klamm_store::{MAX_MULTI_BYTES, MemoryStore, Op, Refusal, SessionId, Store, StoreError};

/// Each test gets a store, and a function that opens the same tree again.
macro_rules! on_every_store {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use super::*;

            #[tokio::test]
            async fn in_memory() {
                let ensemble = MemoryStore::default();
                $test(&*ensemble.connect(), async || ensemble.connect() as _).await;
            }

            #[tokio::test]
            async fn simulated() {
                let ensemble = MemoryStore::default();
                $test(&*jittery(&ensemble), async || jittery(&ensemble)).await;
            }

            #[tokio::test]
            async fn embedded() {
                let directory = tempfile::tempdir().unwrap();
                let open = async || testing::embedded(&directory).await as Opened;
                $test(&*open().await, open).await;
            }

            #[tokio::test]
            #[ignore = "needs ZooKeeper: run scripts/test"]
            async fn zookeeper() {
                let chroot = testing::new_chroot();
                $test(&*testing::zookeeper(&chroot), async || testing::zookeeper(&chroot) as _).await;
            }

            #[tokio::test]
            #[ignore = "needs ZooKeeper: run scripts/test"]
            async fn old_zookeeper() {
                let (address, chroot) = (testing::old_zookeeper_address(), testing::new_chroot());
                let open = async || testing::zookeeper_at(&address, &chroot) as Opened;
                $test(&*open().await, open).await;
            }
        }
    )*};
}

on_every_store! {
    reads_and_lists_show_what_was_written,
    versions_count_sets_and_zxids_count_multis,
    refused_multi_names_its_first_failure_and_applies_nothing,
    closing_removes_ephemeral_znodes_only,
    change_is_reported_before_it_can_be_read,
    changes_at_any_depth_are_reported_again_and_again,
    largest_multi_is_taken_and_a_larger_one_is_refused,
    thousands_of_znodes_are_read_in_order,
    long_names_are_read_and_listed_without_losing_the_connection,
}

type Opened = std::sync::Arc<dyn Store>;

/// The in-memory store as the simulation uses it, with requests and replies that take time.
fn jittery(ensemble: &MemoryStore) -> Opened {
    let (client, mut rng) = (ensemble.connect(), fastrand::Rng::with_seed(0));
    client.set_jitter(move || std::time::Duration::from_millis(rng.u64(..3)));
    client
}

async fn reads_and_lists_show_what_was_written(store: &dyn Store, _: impl AsyncFn() -> Opened) {
    assert_eq!((read(store, "/a").await, list(store, "/").await), (None, vec![]));

    let paths = ["/a", "/a/x", "/a/x/deep", "/a/y", "/a-b", "/a-b/z"];
    store.multi(&paths.map(|path| Op::create(path, path))).await.unwrap();
    store.multi(&[Op::set("/a/y", [0, 255], None), Op::set("/a", [], None)]).await.unwrap();

    assert_eq!(list(store, "/").await, ["a", "a-b"]);
    assert_eq!(list(store, "/a").await, ["x", "y"]);
    assert_eq!(list(store, "/missing").await, [""; 0]);
    assert_eq!(read(store, "/a/y").await.unwrap().data, [0, 255]);
    assert_eq!(read(store, "/a").await.unwrap().data, [0; 0]);
}

async fn versions_count_sets_and_zxids_count_multis(
    store: &dyn Store,
    _: impl AsyncFn() -> Opened,
) {
    let stat = async |path| read(store, path).await.unwrap().stat;
    store
        .multi(&[Op::create("/a", []), Op::create("/b", []), Op::check("/a", Some(0))])
        .await
        .unwrap();
    let created = stat("/a").await;
    assert_eq!((created, created.mzxid), (stat("/b").await, created.czxid));

    store
        .multi(&[Op::set("/a", [], Some(0)), Op::set("/a", [], Some(1)), Op::create("/b/c", [])])
        .await
        .unwrap();
    let set = stat("/a").await;
    assert!(set.version == 2 && set.czxid == created.czxid && set.mzxid > created.mzxid);
    assert_eq!(stat("/b").await, created);

    store.multi(&[Op::delete("/a", Some(2)), Op::create("/a", [])]).await.unwrap();
    let recreated = stat("/a").await;
    assert!(recreated.version == 0 && recreated.czxid > set.mzxid);
}

async fn refused_multi_names_its_first_failure_and_applies_nothing(
    store: &dyn Store,
    _: impl AsyncFn() -> Opened,
) {
    let session = store.session().await.unwrap();
    let setup =
        [Op::create("/a", []), Op::create("/a/b", []), Op::create_ephemeral("/e", [], session)];
    store.multi(&setup).await.unwrap();
    let failures = [
        (Op::create("/a", []), Refusal::NodeExists),
        (Op::create("/no/parent", []), Refusal::NoNode),
        (Op::create("/e/child", []), Refusal::Forbidden),
        (Op::set("/missing", [], None), Refusal::NoNode),
        (Op::set("/a", [], Some(1)), Refusal::BadVersion),
        (Op::delete("/missing", None), Refusal::NoNode),
        (Op::delete("/a/b", Some(1)), Refusal::BadVersion),
        (Op::delete("/a", None), Refusal::NotEmpty),
        (Op::check("/missing", None), Refusal::NoNode),
        (Op::check("/a", Some(1)), Refusal::BadVersion),
        (Op::create_ephemeral("/f", [], SessionId(session.0 - 1)), Refusal::SessionEnded),
    ];
    for (failure, reason) in failures {
        let refused =
            store.multi(&[Op::create("/first", []), failure, Op::delete("/last", None)]).await;

        assert_eq!(refused, Err(StoreError::Refused { op: 1, reason }));
        assert_eq!(read(store, "/first").await, None);
    }
}

async fn closing_removes_ephemeral_znodes_only(
    store: &dyn Store,
    reopen: impl AsyncFn() -> Opened,
) {
    let session = store.session().await.unwrap();
    store.multi(&[Op::create("/kept", "data")]).await.unwrap();
    store.multi(&[Op::create_ephemeral("/kept/e", [], session)]).await.unwrap();
    let (kept, ephemeral) =
        (read(store, "/kept").await, read(store, "/kept/e").await.unwrap().stat);
    assert_eq!(ephemeral.owner, Some(session));
    let mut watch = store.watch().await.unwrap();

    store.close().await;

    assert_eq!(store.sync().await, Err(StoreError::Closed));
    while watch.next().await.is_ok() {}
    let store = &*reopen().await;
    assert_eq!((read(store, "/kept").await, list(store, "/kept").await), (kept, vec![]));
    assert_ne!(store.session().await.unwrap(), session);
    store.multi(&[Op::create("/later", [])]).await.unwrap();
    assert!(read(store, "/later").await.unwrap().stat.czxid > ephemeral.czxid);
}

async fn change_is_reported_before_it_can_be_read(store: &dyn Store, _: impl AsyncFn() -> Opened) {
    store.multi(&[Op::create("/a", []), Op::create("/old", [])]).await.unwrap();
    let mut watch = store.watch().await.unwrap();

    let ops = [
        Op::create("/a/b", []),
        Op::check("/a/b", None),
        Op::set("/a", [1], None),
        Op::delete("/old", None),
    ];
    let until_shown = async {
        while read(store, "/old").await.is_some() {
            tokio::task::yield_now().await
        }
    };
    let reported = async {
        until_shown.await;
        std::iter::from_fn(|| watch.try_next().unwrap()).collect::<BTreeSet<_>>()
    };
    let (written, reported) = tokio::join!(store.multi(&ops), reported);

    assert_eq!((written, reported), (Ok(()), ["/a/b", "/a", "/old"].map(String::from).into()));
}

async fn changes_at_any_depth_are_reported_again_and_again(
    store: &dyn Store,
    _: impl AsyncFn() -> Opened,
) {
    let mut watch = store.watch().await.unwrap();
    let deep = "/a/b/c/d";
    let create = ["/a", "/a/b", "/a/b/c", deep].map(|path| Op::create(path, [])).to_vec();
    let (set, delete) = (vec![Op::set(deep, [1], None)], testing::undo(&create));
    let replace = [delete.clone(), create.clone()].concat();

    for ops in [&create, &set, &set, &replace, &set, &delete, &create, &set] {
        store.multi(ops).await.unwrap();
        store.sync().await.unwrap();

        let reported: Vec<_> = std::iter::from_fn(|| watch.try_next().unwrap()).collect();
        assert!(ops.iter().all(|op| reported.iter().any(|it| it == op.path())), "{reported:?}");
    }
}

async fn largest_multi_is_taken_and_a_larger_one_is_refused(
    store: &dyn Store,
    _: impl AsyncFn() -> Opened,
) {
    let large = vec![7; MAX_MULTI_BYTES - 200];
    let mut watch = store.watch().await.unwrap();

    assert_eq!(
        store.multi(&[Op::create("/a", vec![7; MAX_MULTI_BYTES])]).await,
        Err(StoreError::TooLarge)
    );
    store.multi(&[Op::create("/a", large.clone())]).await.unwrap();

    let copies = store.read(&vec!["/a".to_owned(); 3]).await.unwrap();
    assert!(copies.into_iter().all(|copy| copy.unwrap().data == large));
    while watch.try_next().expect("the connection was kept").is_some() {}
}

async fn thousands_of_znodes_are_read_in_order(store: &dyn Store, _: impl AsyncFn() -> Opened) {
    let paths: Vec<_> = (0..5000).map(|number| format!("/{number:0>249}")).collect();
    for chunk in paths.chunks(1000) {
        store
            .multi(&chunk.iter().map(|path| Op::create(path, path.clone())).collect::<Vec<_>>())
            .await
            .unwrap();
    }

    let read = store.read(&paths).await.unwrap();

    assert!(
        read.into_iter()
            .map(|znode| znode.unwrap().data)
            .eq(paths.iter().map(|path| path.as_bytes()))
    );
    assert_eq!(list(store, "/").await.len(), paths.len());
}

async fn long_names_are_read_and_listed_without_losing_the_connection(
    store: &dyn Store,
    _: impl AsyncFn() -> Opened,
) {
    let mut paths: Vec<_> =
        (0..8).map(|number| format!("/{number}{}", "x".repeat(700_000))).collect();
    for path in &paths {
        store.multi(&[Op::create(path, "kept")]).await.unwrap();
    }
    let mut watch = store.watch().await.unwrap();
    paths.push(format!("/{}", "x".repeat(2 * MAX_MULTI_BYTES)));

    let found = store.read(&paths).await.unwrap();

    assert_eq!(found.iter().position(Option::is_none), Some(8));
    assert_eq!(store.list(&paths).await.unwrap().len(), 9);
    assert_eq!(list(store, "/").await.len(), 8);
    while watch.try_next().expect("the connection was kept").is_some() {}
}
