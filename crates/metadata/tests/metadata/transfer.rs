//! Export and import.

use std::time::Duration;

use klamm_metadata::{Store, export_tree, import_tree};
use klamm_protocol::{BrokerId, LeaderEpoch};
use klamm_store::testing::{embedded, list, new_chroot, zookeeper};
use klamm_store::{MemoryStore, Op};

use crate::support::{join, start, start_with_data, topic};

async fn exported() -> String {
    let directory = tempfile::tempdir().unwrap();
    let store = embedded(&directory).await;
    let cluster = start(store.clone()).await;
    let _member = join(&cluster, cluster.generate_broker_id(1000).await.unwrap().0).await.unwrap();
    cluster.next_producer_id_block(BrokerId(1001)).await.unwrap();
    store.multi(&topic("t", 1, 3, 1001)).await.unwrap();
    export_tree(&*store).await.unwrap()
}

async fn moves_a_cluster(target: std::sync::Arc<dyn Store>) {
    let exported = exported().await;

    import_tree(&*target, &exported).await.unwrap();

    assert_eq!(export_tree(&*target).await.unwrap(), exported);
    let id = start(MemoryStore::default().connect()).await.image().cluster_id().to_owned();
    let cluster = start_with_data(target, Some(&id)).await.unwrap();
    assert_eq!(cluster.image().topic("t").unwrap().partitions[2].leader(), Some(BrokerId(1001)));
    assert_eq!(cluster.image().brokers().count(), 0);
    assert_eq!(cluster.generate_broker_id(1000).await.unwrap(), BrokerId(1002));
    assert!(cluster.next_producer_id_block(BrokerId(1002)).await.unwrap().start >= 1000);
}

#[tokio::test]
async fn imported_tree_goes_on_where_the_exported_one_stopped() {
    moves_a_cluster(MemoryStore::default().connect()).await;
}

#[tokio::test]
#[ignore = "needs ZooKeeper: run scripts/test"]
async fn tree_moves_from_the_embedded_store_to_zookeeper() {
    moves_a_cluster(zookeeper(&new_chroot())).await;
}

#[tokio::test]
async fn imported_states_are_not_trusted() {
    let target = MemoryStore::default().connect();
    import_tree(&*target, &exported().await).await.unwrap();

    let cluster = start(target).await;
    cluster.finish_restore(BrokerId(1001), LeaderEpoch(0)).await.unwrap();

    assert!(cluster.image().topic("t").unwrap().partitions[0].state.as_ref().unwrap().is_reset());
}

#[tokio::test(start_paused = true)]
async fn export_shows_all_of_a_write_or_none() {
    for start_ms in 0..20 {
        let store = MemoryStore::default();
        let (writer, reader) = (store.connect(), store.connect());
        start(writer.clone()).await;
        reader.set_latency(Duration::from_millis(1));
        let write = async {
            tokio::time::sleep(Duration::from_millis(start_ms)).await;
            let mut ops = topic("t", 1, 1, 1);
            ops.push(Op::set("/consumers", "with the topic", None));
            writer.multi(&ops).await.unwrap();
        };

        let (exported, ()) = tokio::join!(export_tree(&*reader), write);

        let exported = exported.unwrap();
        assert_eq!(exported.contains("with the topic"), exported.contains("/partitions/0/state"));
    }
}

#[tokio::test]
async fn import_does_not_touch_a_store_that_holds_a_cluster() {
    let target = MemoryStore::default().connect();
    start(target.clone()).await;

    let refused = import_tree(&*target, &exported().await).await.unwrap_err();

    assert!(refused.to_string().contains("already holds a cluster"));
    assert_eq!(list(&*target, "/brokers/topics").await, [""; 0]);
}

#[tokio::test]
async fn bad_export_is_refused_before_anything_is_written() {
    let (good, target) = (exported().await, MemoryStore::default().connect());
    let bad = [
        good[..good.len() / 2].to_owned(),
        good.replacen(r#""version": 1"#, r#""version": 2"#, 1),
        good.replace("/cluster/id", "/cluster/other"),
        good.replace(r#""/brokers":"#, r#""/elsewhere":"#),
        good.replace("/consumers", "consumers"),
    ];
    for export in bad {
        assert!(import_tree(&*target, &export).await.is_err());
        assert_eq!(list(&*target, "/").await, [""; 0]);
    }
}

#[tokio::test]
async fn empty_store_is_not_exported() {
    let refused = export_tree(&*MemoryStore::default().connect()).await.unwrap_err();

    assert!(refused.to_string().contains("holds no cluster"));
}
