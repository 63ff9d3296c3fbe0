//! A task that panics in a disk or a network makes its broker fail. `crates/klamm/tests` fails each
//! kind of task in a process.

use super::cluster::{DIRS, TestCluster};
use super::faulty_disk::Fault;

#[tokio::test]
async fn a_broker_fails_with_its_fetcher() {
    let cluster = TestCluster::start(2, &[]).await;
    cluster.settle_on(Some(1), &[1, 2]).await;
    cluster[2].link.make_panic();
    assert_eq!(cluster[1].client().await.append("a").await, Ok(0));
    let failure = cluster[2].failure().await;
    assert!(failure.contains("\"fetcher from broker 1\" has panicked: the network"), "{failure}");
}

#[tokio::test]
async fn a_broker_fails_with_a_disk_worker() {
    let cluster = TestCluster::start(2, &[]).await;
    cluster[2].writes.set(DIRS[0], Fault::Panic);
    assert_eq!(cluster[1].client().await.append("a").await, Ok(0));
    let failure = cluster[2].failure().await;
    assert!(failure.contains("\"disk worker of /first\" has panicked: the disk"), "{failure}");
}
