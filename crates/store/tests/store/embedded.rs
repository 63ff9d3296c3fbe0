//! The embedded store's file.

use std::fs;
use std::path::PathBuf;

use klamm_store::testing::{embedded, read};
use klamm_store::{EmbeddedStore, Op, Store};

use tempfile::{TempDir, tempdir};

fn file(directory: &TempDir) -> PathBuf {
    directory.path().join("klamm-metadata.redb")
}

async fn with_one_znode() -> TempDir {
    let directory = tempdir().unwrap();
    let store = embedded(&directory).await;
    store.multi(&[Op::create("/a", "kept")]).await.unwrap();
    store.close().await;
    directory
}

async fn refusal(directories: &[&TempDir]) -> String {
    let paths: Vec<_> = directories.iter().map(|directory| directory.path().to_owned()).collect();
    EmbeddedStore::open(&paths).await.err().expect("it is refused").to_string()
}

#[tokio::test]
async fn every_answered_write_survives_a_crash() {
    let (running, after_crash) = (tempdir().unwrap(), tempdir().unwrap());
    let store = embedded(&running).await;
    store.multi(&[Op::create("/a", "first"), Op::create("/b", [])]).await.unwrap();
    store.multi(&[Op::set("/a", "second", None), Op::delete("/b", None)]).await.unwrap();

    fs::copy(file(&running), file(&after_crash)).unwrap();

    let recovered = embedded(&after_crash).await;
    assert_eq!(read(&*recovered, "/a").await, read(&*store, "/a").await);
    assert_eq!(read(&*recovered, "/b").await, None);
}

#[tokio::test]
async fn a_creation_that_was_cut_short_is_begun_again() {
    let directory = tempdir().unwrap();
    let unfinished = file(&directory).with_added_extension("tmp");
    fs::write(&unfinished, [0; 4096]).unwrap();

    let store = embedded(&directory).await;
    store.multi(&[Op::create("/a", "kept")]).await.unwrap();
    store.close().await;

    assert_eq!(read(&*embedded(&directory).await, "/a").await.unwrap().data, b"kept");
    assert!(!unfinished.exists());
}

#[tokio::test]
async fn copy_of_a_store_that_is_being_written_shows_one_moment() {
    let directory = tempdir().unwrap();
    let store = embedded(&directory).await;
    store.multi(&[Op::create("/a", "0"), Op::create("/b", "0")]).await.unwrap();

    for round in 1..=20 {
        let ops = ["/a", "/b"].map(|path| Op::set(path, round.to_string(), None));
        let paths = [directory.path().to_owned()];
        let (written, copy) = tokio::join!(store.multi(&ops), EmbeddedStore::open_copy(&paths));

        written.unwrap();
        let copy = copy.unwrap();
        let first = read(&copy, "/a").await.unwrap();
        assert!(first.stat.version >= round - 1);
        assert_eq!(Some(first), read(&copy, "/b").await);
    }
}

#[tokio::test]
async fn zxids_rise_across_runs_that_write_only_ephemeral_znodes() {
    let (directory, mut last) = (tempdir().unwrap(), 0);
    for _ in 0..3 {
        let store = embedded(&directory).await;
        store
            .multi(&[Op::create_ephemeral("/e", [], store.session().await.unwrap())])
            .await
            .unwrap();

        let czxid = read(&*store, "/e").await.unwrap().stat.czxid;
        assert!(czxid > std::mem::replace(&mut last, czxid));
        store.close().await;
    }
}

#[tokio::test]
async fn file_is_found_when_log_dirs_are_reordered() {
    let (first, added) = (with_one_znode().await, tempdir().unwrap());

    let store =
        EmbeddedStore::open(&[added.path().to_owned(), first.path().to_owned()]).await.unwrap();

    assert_eq!(read(&store, "/a").await.unwrap().data, b"kept");
}

#[tokio::test]
async fn two_files_are_refused_by_name() {
    let (one, other) = (with_one_znode().await, with_one_znode().await);

    let message = refusal(&[&one, &other]).await;

    assert!(
        [one, other].iter().all(|directory| message.contains(file(directory).to_str().unwrap()))
    );
}

#[tokio::test]
async fn file_in_use_is_refused() {
    let directory = with_one_znode().await;
    let _running = embedded(&directory).await;

    assert!(refusal(&[&directory]).await.contains("klamm-metadata.redb"));
}

#[tokio::test]
async fn damaged_file_is_refused_and_left_alone() {
    let directory = tempdir().unwrap();
    fs::write(file(&directory), [7; 9000]).unwrap();

    assert!(refusal(&[&directory]).await.contains("klamm-metadata.redb"));
    assert_eq!(fs::read(file(&directory)).unwrap(), [7; 9000]);
}

#[tokio::test]
async fn later_format_is_refused() {
    let directory = with_one_znode().await;
    let database = redb::Database::open(file(&directory)).unwrap();
    let transaction = database.begin_write().unwrap();
    let meta = redb::TableDefinition::<&str, i64>::new("meta");
    transaction.open_table(meta).unwrap().insert("format", 2).unwrap();
    transaction.commit().unwrap();
    drop(database);

    assert!(refusal(&[&directory]).await.contains("its format is 2"));
}
