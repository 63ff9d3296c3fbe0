//! The directories of one node, before an import and after.

use std::fs;

use klamm_protocol::messages::kraft::{MetadataRecord, ZkMigrationStateRecord};
use klamm_protocol::{BrokerId, TopicId};
use klamm_store::{MemoryStore, Op, Store};

use super::rig::*;
use crate::metadata_log::DIRECTORY;
use crate::{Stage, format_directory};

fn formatted_with(node_id: i32, records: &[MetadataRecord]) -> Node {
    let node = Node::formatted(node_id);
    format_directory(&node.path("a"), CLUSTER, BrokerId(node_id), TopicId(id(1)), records).unwrap();
    node
}

#[tokio::test]
async fn only_the_identity_and_the_note_of_a_clean_stop_change() {
    let node = Node::alone(&topic("orders", 1));
    node.write("b/orders-0/00000000000000000000.log", "records");
    node.write("b/.kafka_cleanshutdown", r#"{"version":0,"brokerEpoch":12}"#);
    let before = node.files();

    assert_eq!(topic_names(&*node.imported().await), ["orders"]);

    let changed = node.files().into_iter().filter(|(path, bytes)| before.get(path) != Some(bytes));
    let expected = ["a/meta.properties", "b/.kafka_cleanshutdown", "b/meta.properties"];
    assert_eq!(Vec::from_iter(changed.map(|it| it.0)), expected.map(|name| node.path(name)));
    assert_eq!(fs::read(node.path("b/.kafka_cleanshutdown")).unwrap(), b"");
    assert_eq!([node.stage("a"), node.stage("b")], [Stage::Imported; 2]);
    assert!(node.find().unwrap().is_none());
}

#[tokio::test]
async fn a_log_outside_the_log_directories_must_be_named() {
    let mut node = Node::alone(&topic("orders", 1));
    node.write("b/orders-0/00000000000000000000.log", "records");
    node.format("own");
    fs::rename(node.path("a").join(DIRECTORY), node.path("own").join(DIRECTORY)).unwrap();
    assert!(node.refusal(&MemoryStore::default()).await.contains("Set metadata.log.dir"));

    node.set("metadata.log.dir", node.path("own").to_str().unwrap());

    assert_eq!(topic_names(&*node.imported().await), ["orders"]);
    assert_eq!(node.stage("own"), Stage::Imported);
}

#[tokio::test]
async fn directories_that_do_not_belong_together_are_refused() {
    for (identity, reason) in [
        (None, "Mount its disk"),
        (Some("version=1\nnode.id=1\ncluster.id=other"), "belongs to cluster \"other\""),
        (Some("version=1\nnode.id=2\ncluster.id=the-cluster"), "belongs to node 2"),
        (Some("version=1\nnode.id=1"), "lacks cluster.id"),
        (Some("version=2"), "version \"2\" is unknown"),
    ] {
        let node = Node::alone(&topic("orders", 1));
        match identity {
            Some(text) => node.write("b/meta.properties", text),
            None => fs::remove_file(node.path("b/meta.properties")).unwrap(),
        }
        let message = node.refusal(&MemoryStore::default()).await;
        assert!(message.contains(reason) && message.contains("/b"), "{message}");
    }
}

#[tokio::test]
async fn a_directory_that_is_in_use_is_refused() {
    let node = Node::alone(&topic("orders", 1));
    let _first = node.find().unwrap();
    assert!(node.refusal(&MemoryStore::default()).await.contains("is running on it"));
}

#[tokio::test]
async fn one_of_several_nodes_is_not_imported_into_an_embedded_store() {
    let mut node = Node::with_log(1, &[1, 2, 3], &[]);
    node.settings.remove("zookeeper.connect");
    assert!(node.refusal(&MemoryStore::default()).await.contains("voters are 1,2,3"));
}

#[tokio::test]
async fn a_broker_that_has_migrated_from_zookeeper_is_imported_and_one_that_went_back_is_not() {
    for (zk_migration_state, is_imported) in [(3, true), (1, false)] {
        let state = MetadataRecord::ZkMigrationState(ZkMigrationStateRecord { zk_migration_state });
        let node = Node::alone(&[state]);
        for file in ["a/meta.properties", "b/meta.properties"] {
            node.write(file, format!("version=0\nbroker.id=1\ncluster.id={CLUSTER}"));
        }
        node.start(&*MemoryStore::default().connect()).await.unwrap();
        assert_eq!([node.stage("a"), node.stage("b")] == [Stage::Imported; 2], is_imported);
    }
}

#[tokio::test]
async fn a_tree_that_may_be_older_than_the_log_is_refused() {
    let (created, imported, begun) = Default::default();
    let fill = async |node: Node, tree: &MemoryStore| node.start(&*tree.connect()).await.unwrap();
    fill(Node::formatted(2), &created).await;
    fill(Node::alone(&topic("old", 1)), &imported).await;
    let parts = ["/brokers", "/brokers/topics", "/brokers/topics/other"];
    MemoryStore::connect(&begun).multi(&parts.map(|path| Op::create(path, []))).await.unwrap();

    let node = Node::alone(&topic("orders", 1));

    assert!(node.refusal(&created).await.contains("not from KRaft's log"));
    assert!(node.refusal(&imported).await.contains("from another copy"));
    assert!(node.refusal(&begun).await.contains("/brokers/topics/other"));
}

#[tokio::test]
async fn formatted_nodes_bring_their_users_and_replace_no_password() {
    let tree = MemoryStore::default();
    let users = |salt| [credential("admin", salt), credential(salt, salt)];
    let admitted = Op::create("/klamm/admitted/3", r#"{"version":1,"incarnation":2}"#);
    formatted_with(1, &users("one")).start(&*tree.connect()).await.unwrap();
    formatted_with(2, &users("two")).start(&*tree.connect()).await.unwrap();
    tree.connect().multi(&[admitted]).await.unwrap();
    formatted_with(3, &users("new-disk")).start(&*tree.connect()).await.unwrap();

    let image = image_of(&tree).await;
    assert_eq!(Vec::from_iter(image.users()), ["admin", "one", "two"]);
    assert_eq!(image.user_config("admin"), image.user_config("one"));
}

#[tokio::test]
async fn a_directory_that_is_formatted_later_only_changes_hands() {
    let mut node = Node::alone(&topic("orders", 1));
    node.imported().await;
    node.format("c");
    let log_dirs = format!("{},{}", node.settings["log.dirs"], node.path("c").display());
    node.set("log.dirs", &log_dirs);
    let store = MemoryStore::default().connect();

    node.start(&*store).await.unwrap();

    assert_eq!(node.stage("c"), Stage::Imported);
    assert_eq!(store.list(&["/".into()]).await.unwrap(), [[""; 0]]);
}
