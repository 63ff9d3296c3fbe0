//! Several nodes, whose copies of the log differ.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use klamm_metadata::Cluster;
use klamm_protocol::{BrokerId, SystemClock};
use klamm_store::{MemoryStore, WriteFault};
use tokio::time::{sleep, timeout};

use super::rig::*;
use crate::Stage;
use crate::testing::batch;

const LONG: Duration = Duration::from_secs(60);

/// A log with a topic for each of these epochs, which is named after its place and its epoch.
fn node_with(id: i32, voters: &[i32], epochs: &[i32]) -> Node {
    let batches = (0..).zip(names(epochs)).zip(epochs).flat_map(|((place, name), &epoch)| {
        batch(2 * place, epoch, &topic(&name, (place * 100) as u128 + epoch as u128))
    });
    Node::with_log(id, voters, &Vec::from_iter(batches))
}

fn names(epochs: &[i32]) -> Vec<String> {
    epochs.iter().enumerate().map(|(place, epoch)| format!("{place}-{epoch}")).collect()
}

async fn start_all(nodes: &[&Node], tree: &MemoryStore) {
    let start = async |node: &&Node| node.start(&*tree.connect()).await.unwrap();
    timeout(LONG, join_all(nodes.iter().map(start))).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_later_epoch_beats_a_longer_log() {
    let (tree, voters) = (MemoryStore::default(), [1, 2, 3]);
    let (deposed, elected) = (node_with(1, &voters, &[1, 1, 1]), node_with(2, &voters, &[1, 2]));
    start_all(&[&deposed, &elected], &tree).await;
    assert_eq!(topic_names(&*image_of(&tree).await), names(&[1, 2]));
}

#[tokio::test(start_paused = true)]
async fn a_minority_waits_and_can_go_back_to_kafka() {
    let (tree, voters) = (MemoryStore::default(), [1, 2, 3]);
    // Brokers are no voters, however many there are.
    let nodes = [1, 4, 5].map(|id| node_with(id, &voters, &[1]));
    let before = nodes.each_ref().map(Node::files);
    let starts = nodes.iter().map(async |node| timeout(LONG, node.start(&*tree.connect())).await);
    assert!(join_all(starts).await.iter().all(Result::is_err));
    assert!(nodes.each_ref().map(Node::files) == before);
}

#[tokio::test(start_paused = true)]
async fn an_operator_can_name_the_voters_that_are_left() {
    let (tree, node) = (MemoryStore::default(), node_with(1, &[1, 2, 3], &[1]));
    let mut import = node.find().unwrap().unwrap();
    import.set_voters([BrokerId(1)].into());
    import.run(&*tree.connect()).await.unwrap();
    assert_eq!(topic_names(&*image_of(&tree).await), names(&[1]));
}

#[tokio::test(start_paused = true)]
async fn a_node_without_data_makes_no_cluster_while_an_import_waits() {
    let (tree, voters) = (MemoryStore::default(), [1, 2, 3]);
    let (first, second) = (node_with(1, &voters, &[1]), node_with(2, &voters, &[1]));
    let formatted = Node::formatted(3);
    let without_data = async {
        sleep(LONG / 4).await;
        let empty = Cluster::start(tree.connect(), None, Arc::new(SystemClock), Rng::with_seed(1));
        let others = [&formatted];
        tokio::join!(empty, start_all(&others, &tree)).0.unwrap().image()
    };
    let with_data = async {
        sleep(LONG / 2).await;
        start_all(&[&second], &tree).await;
    };
    let store = tree.connect();
    let (image, (), started) = tokio::join!(without_data, with_data, first.start(&*store));
    started.unwrap();
    assert_eq!((image.cluster_id(), topic_names(&image)), (CLUSTER, names(&[1])));
}

#[tokio::test(start_paused = true)]
async fn a_late_node_joins_whatever_its_own_copy_holds() {
    let (tree, voters) = (MemoryStore::default(), [1, 2, 3]);
    start_all(&[&node_with(1, &voters, &[1]), &node_with(2, &voters, &[1])], &tree).await;
    let late = node_with(3, &voters, &[1, 1]);
    late.write_log(&snapshot_name(4, 1), "damaged");
    start_all(&[&late], &tree).await;
    assert_eq!(late.stage("a"), Stage::Imported);
    assert_eq!(topic_names(&*image_of(&tree).await), names(&[1]));
}

/// Starts the node until a start succeeds. Earlier ones meet faults, and are killed at any point.
async fn start_through_kills(node: &Node, tree: &MemoryStore, mut rng: Rng) {
    sleep(Duration::from_millis(rng.u64(..600))).await;
    for kills_left in (0..=rng.u8(..8)).rev() {
        let (store, mut jitter) = (tree.connect(), rng.fork());
        store.set_jitter(move || Duration::from_millis(jitter.u64(..10)));
        for _ in 0..rng.u8(..3) {
            let faults = [WriteFault::LoseRequest, WriteFault::LoseReply, WriteFault::Delay];
            store.inject(rng.choice(faults).unwrap());
        }
        let life = if kills_left == 0 { LONG } else { Duration::from_millis(rng.u64(..900)) };
        let outcome = timeout(life, node.start(&*store)).await;
        let delay = Duration::from_millis(rng.u64(..400));
        tokio::spawn(async move {
            sleep(delay).await;
            store.deliver();
            store.expire();
        });
        if let Ok(started) = outcome {
            return started.unwrap();
        }
        // The paused clock moves only once the blocking work of the killed start has ended.
        sleep(Duration::from_millis(rng.u64(1..100))).await;
    }
    panic!("node {} never started", node.id);
}

#[tokio::test(start_paused = true)]
async fn the_tree_is_one_whole_copy_with_every_committed_record_whoever_is_killed() {
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let voters = Vec::from_iter(1..=rng.choice([1, 3, 5]).unwrap());
        let committed = [1, 1, 2, 2];
        // The first majority has what is committed, and maybe more. The others lag or have diverged.
        let mut ids = voters.clone();
        rng.shuffle(&mut ids);
        ids.push(100);
        let logs = Vec::from_iter((0..ids.len()).map(|place| match rng.u8(..3) {
            _ if place <= voters.len() / 2 => [&committed, &[2, 2][..rng.usize(..=2)]].concat(),
            0 => vec![1; rng.usize(1..9)],
            _ => committed[..rng.usize(..=4)].to_vec(),
        }));
        let nodes =
            Vec::from_iter(ids.iter().zip(&logs).map(|(&id, log)| node_with(id, &voters, log)));
        let tree = MemoryStore::default();

        join_all(nodes.iter().map(|node| start_through_kills(node, &tree, rng.fork()))).await;
        sleep(LONG).await;

        let image = image_of(&tree).await;
        let found = topic_names(&image);
        assert!(found.starts_with(&names(&committed)), "seed {seed}: {found:?}");
        assert!(logs.iter().any(|log| names(log) == found), "seed {seed}: {found:?}");
        assert!(image.topics().all(|topic| topic.partitions[0].state.is_some()), "seed {seed}");
        assert!(nodes.iter().all(|node| node.find().unwrap().is_none()), "seed {seed}");
    }
}
