//! A real ZooKeeper, reached through a relay that the tests can cut.

use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::{MetadataError, Store};
use klamm_protocol::BrokerId;
use klamm_store::testing::{
    SESSION_TIMEOUT, list, new_chroot, old_zookeeper_address, zookeeper, zookeeper_address,
    zookeeper_at,
};
use klamm_store::{StoreError, ZooKeeperStore};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::support::{join, start, start_with_data, topic};

struct Relay {
    address: String,
    is_open: watch::Sender<bool>,
    /// How many connections it has closed at once.
    turned_away: watch::Receiver<usize>,
}

impl Relay {
    async fn to(server: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let ((is_open, mut changes), (count, turned_away)) =
            (watch::channel(true), watch::channel(0));
        tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                tokio::select! {
                    biased;
                    Ok(()) = changes.changed() => connections.shutdown().await,
                    Ok((mut client, _)) = listener.accept() => {
                        if !*changes.borrow() {
                            count.send_modify(|count| *count += 1);
                            continue;
                        }
                        let mut server = TcpStream::connect(&server).await.unwrap();
                        connections.spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
                    }
                }
            }
        });
        Self { address, is_open, turned_away }
    }

    fn store(&self, chroot: &str, session_timeout: Duration) -> Arc<ZooKeeperStore> {
        Arc::new(ZooKeeperStore::open(&format!("{}{chroot}", self.address), session_timeout))
    }

    /// Returns once a client has noticed.
    async fn cut(&mut self) {
        self.turned_away.mark_unchanged();
        self.is_open.send_replace(false);
        self.turned_away.changed().await.unwrap();
    }

    fn mend(&self) {
        self.is_open.send_replace(true);
    }
}

macro_rules! on_both_vintages {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            #[ignore = "needs ZooKeeper: run scripts/test"]
            async fn current() {
                super::$test(super::zookeeper_address()).await;
            }

            #[tokio::test]
            #[ignore = "needs ZooKeeper: run scripts/test"]
            async fn old_zookeeper() {
                super::$test(super::old_zookeeper_address()).await;
            }
        }
    )*};
}

on_both_vintages! {
    broker_waits_for_zookeeper_to_come_up,
    mirror_follows_the_tree_after_every_reconnect,
    broker_registers_again_after_its_session_expires,
}

async fn broker_waits_for_zookeeper_to_come_up(server: String) {
    let mut relay = Relay::to(server).await;
    let starting = tokio::spawn(start(relay.store(&new_chroot(), SESSION_TIMEOUT)));
    relay.cut().await;
    relay.cut().await;
    assert!(!starting.is_finished());

    relay.mend();

    assert_eq!(starting.await.unwrap().image().cluster_id().len(), 22);
}

async fn mirror_follows_the_tree_after_every_reconnect(server: String) {
    let (mut relay, chroot) = (Relay::to(server.clone()).await, new_chroot());
    let (cluster, writer) =
        (start(relay.store(&chroot, SESSION_TIMEOUT)).await, zookeeper_at(&server, &chroot));
    let member = join(&cluster, 1).await.unwrap();
    let incarnation = *member.incarnation().borrow();

    for round in 1..=2 {
        let (missed, later) = (format!("missed{round}"), format!("later{round}"));
        relay.cut().await;
        writer.multi(&topic(&missed, round, 1, 1)).await.unwrap();
        relay.mend();
        cluster.wait_for(|image| image.topic(&missed).is_some()).await;

        cluster.sync().await.unwrap();
        writer.multi(&topic(&later, round + 10, 1, 1)).await.unwrap();
        cluster.wait_for(|image| image.topic(&later).is_some()).await;
    }
    assert_eq!(*member.incarnation().borrow(), incarnation);
}

async fn broker_registers_again_after_its_session_expires(server: String) {
    let (mut relay, chroot) = (Relay::to(server.clone()).await, new_chroot());
    let cluster = start(relay.store(&chroot, Duration::from_secs(4))).await;
    let member = join(&cluster, 1).await.unwrap();
    let first = *member.incarnation().borrow();
    let witness = start(zookeeper_at(&server, &chroot)).await;

    relay.cut().await;
    witness.wait_for(|image| image.broker(BrokerId(1)).is_none()).await;
    relay.mend();

    let second = *member.incarnation().wait_for(|now| *now > first).await.unwrap();
    witness
        .wait_for(|image| {
            image.brokers().any(|it| it.awaits_admission && Some(it.incarnation) == second)
        })
        .await;
}

#[tokio::test]
#[ignore = "needs ZooKeeper: run scripts/test"]
async fn refused_broker_does_not_even_create_its_chroot() {
    let chroot = new_chroot();

    let refused = start_with_data(zookeeper(&chroot), Some("ours")).await;

    assert!(matches!(refused, Err(MetadataError::EmptyTree { .. })));
    assert!(
        !list(&*zookeeper(""), "/").await.iter().any(|name| chroot == format!("/{name}/kafka"))
    );
}

#[tokio::test]
#[ignore = "needs ZooKeeper: run scripts/test"]
async fn connect_string_may_have_stray_spaces_and_separators() {
    let (address, chroot) = (zookeeper_address(), new_chroot());
    let typed = ZooKeeperStore::open(&format!(" {address} ,, {address}{chroot}/"), SESSION_TIMEOUT);

    start(Arc::new(typed)).await;

    assert_eq!(list(&*zookeeper(&chroot), "/cluster").await, ["id"]);
}

#[tokio::test]
async fn malformed_connect_string_is_named() {
    let store = ZooKeeperStore::open("127.0.0.1:port", SESSION_TIMEOUT);

    let refused = store.sync().await;

    assert!(
        matches!(refused, Err(StoreError::Unusable(message)) if message.contains("zookeeper.connect"))
    );
}
