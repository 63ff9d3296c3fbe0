//! What an image may and may not show.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use klamm_metadata::{Cluster, ClusterImage, Store};
use klamm_protocol::BrokerId;
use klamm_store::testing::{list, undo};
use klamm_store::{MemoryClient, MemoryStore, Op};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokio::time::{Instant, sleep};

use crate::support::{assignment, join, start, state, state_path, topic, topic_id};

/// A broker's mirror of a tree with the topic `t`, and another client that writes to it.
struct Rig {
    store: MemoryStore,
    reader: Arc<MemoryClient>,
    writer: Arc<MemoryClient>,
    cluster: Cluster,
}

impl Rig {
    async fn new() -> Self {
        let store = MemoryStore::default();
        let (reader, writer) = (store.connect(), store.connect());
        let rig = Self { cluster: start(reader.clone()).await, store, reader, writer };
        rig.write(&topic("t", 1, 1, 1)).await;
        rig
    }

    /// The paused clock moves only once the mirror is idle.
    async fn write(&self, ops: &[Op]) {
        self.writer.multi(ops).await.unwrap();
        sleep(Duration::from_secs(10)).await;
    }

    /// Makes the mirror start to read a znode, and writes `meanwhile` before the read arrives.
    async fn race(&self, trigger: Op, meanwhile: &[Op]) {
        self.reader.set_latency(Duration::from_millis(10));
        self.writer.multi(&[trigger]).await.unwrap();
        sleep(Duration::from_millis(1)).await;
        self.writer.multi(meanwhile).await.unwrap();
    }
}

fn leader(image: &ClusterImage) -> Option<i32> {
    Some(image.topic("t")?.partitions[0].leader()?.0)
}

#[tokio::test(start_paused = true)]
async fn admission_is_never_shown_without_the_states_written_before_it() {
    let rig = Rig::new().await;
    let member = join(&rig.cluster, 1).await.unwrap();
    let admitted =
        format!(r#"{{"version":1,"incarnation":{}}}"#, member.incarnation().borrow().unwrap());

    let earlier = Op::create("/klamm/admitted/1", r#"{"version":1,"incarnation":0}"#);
    let evict = Op::set(state_path("t", 0), state(2, 1), None);
    rig.race(earlier, &[evict, Op::set("/klamm/admitted/1", admitted, None)]).await;

    let image = rig.cluster.wait_for(|image| image.broker(BrokerId(1)).unwrap().admitted).await;
    assert_eq!(leader(&image), Some(2));
}

#[tokio::test(start_paused = true)]
async fn deleted_topic_is_never_shown_gone_without_its_tombstone() {
    let rig = Rig::new().await;

    let mut deletion = vec![Op::create(
        format!("/klamm/deleted/{}", topic_id(1)),
        r#"{"version":1,"name":"t","czxid":1}"#,
    )];
    deletion.extend(undo(&topic("t", 1, 1, 1)));
    rig.race(Op::set("/brokers/topics/t", assignment(1, 1, 1), None), &deletion).await;

    assert!(rig.cluster.wait_for(|image| image.topic("t").is_none()).await.is_deleted(topic_id(1)));
}

#[tokio::test(start_paused = true)]
async fn state_is_never_shown_with_a_namesake_of_its_topic() {
    let triggers = [
        Op::set(state_path("t", 0), state(1, 1), None),
        Op::set("/brokers/topics/t", assignment(1, 1, 1), None),
    ];
    for trigger in triggers {
        let rig = Rig::new().await;

        rig.race(trigger, &[undo(&topic("t", 1, 1, 1)), topic("t", 2, 1, 2)].concat()).await;

        let is_recreated = |image: &ClusterImage| {
            let id = image.topic("t").unwrap().id;
            assert!(leader(image).is_none_or(|leader| topic_id(leader as u128) == id));
            leader(image) == Some(2)
        };
        rig.cluster.wait_for(is_recreated).await;
    }
}

#[tokio::test(start_paused = true)]
async fn reconnecting_to_a_lagging_server_does_not_make_a_topic_look_gone() {
    let rig = Rig::new().await;
    rig.write(&topic("new", 2, 1, 1)).await;
    let mut images = rig.cluster.watch();

    rig.reader.disconnect();
    rig.reader.lag_without(&undo(&topic("new", 2, 1, 1)));
    rig.reader.reconnect();
    sleep(Duration::from_secs(10)).await;

    assert!(images.borrow_and_update().topic("new").is_some());
}

#[tokio::test(start_paused = true)]
async fn tree_that_has_gone_back_in_time_is_not_believed() {
    let rig = Rig::new().await;
    let restore = rig.store.back_up();
    rig.write(
        &[topic("new", 2, 1, 1), vec![Op::set(state_path("t", 0), state(2, 1), None)]].concat(),
    )
    .await;

    restore();
    sleep(Duration::from_secs(10)).await;

    assert!(leader(&rig.cluster.image()) == Some(2) && rig.cluster.image().topic("new").is_some());
}

#[tokio::test(start_paused = true)]
async fn wiped_tree_is_not_believed() {
    let store = MemoryStore::default();
    let (wipe, client) = (store.back_up(), store.connect());
    let cluster = start(client.clone()).await;
    let _member = join(&cluster, 1).await.unwrap();
    client.multi(&topic("t", 1, 1, 1)).await.unwrap();
    cluster.sync().await.unwrap();

    wipe();
    sleep(Duration::from_secs(60)).await;

    assert_eq!(leader(&cluster.image()), Some(1));
    assert_eq!(list(&*client, "/").await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn changes_made_while_disconnected_are_shown_afterwards() {
    let rig = Rig::new().await;
    rig.reader.disconnect();
    rig.write(&[undo(&topic("t", 1, 1, 1)), topic("new", 2, 2, 1)].concat()).await;
    assert_eq!(leader(&rig.cluster.image()), Some(1));

    rig.reader.reconnect();

    let image = rig.cluster.sync().await.unwrap();
    assert!(
        image.topic("t").is_none() && image.topic("new").unwrap().partitions[1].state.is_some()
    );
}

#[tokio::test(start_paused = true)]
async fn catching_up_overcomes_lag_and_is_shared_and_bounded() {
    let rig = Rig::new().await;
    rig.reader.lag();
    rig.write(&topic("new", 2, 1, 1)).await;
    assert!(rig.cluster.image().topic("new").is_none());
    rig.reader.set_latency(Duration::from_millis(1));

    let began = Instant::now();
    join_all((0..1000).map(|_| rig.cluster.catch_up())).await;
    assert!(rig.cluster.image().topic("new").is_some());

    rig.reader.disconnect();
    rig.cluster.catch_up().await;
    assert!(began.elapsed() < Duration::from_millis(50));
}

#[tokio::test(start_paused = true)]
async fn one_changed_state_costs_one_read_and_is_the_only_difference() {
    let rig = Rig::new().await;
    rig.write(&topic("large", 2, 1000, 1)).await;
    let (before, reads) = (rig.cluster.image(), rig.reader.reads());

    rig.write(&[Op::set(state_path("large", 700), state(1, 1), None)]).await;

    let after = rig.cluster.image();
    assert_eq!(
        (rig.reader.reads() - reads, after.topics_changed_since(&before)),
        (1, vec!["large".into()])
    );
    let changed =
        after.topic("large").unwrap().partitions_changed_since(before.topic("large").unwrap());
    assert_eq!(changed.map(|partition| partition.index).collect::<Vec<_>>(), [700]);
}

/// Whichever of these the tree allows is applied.
fn edit() -> impl Strategy<Value = Vec<Op>> {
    (0..60u128, 0..7, 1..4i32).prop_map(|(number, kind, value)| {
        let name = format!("t{number}");
        let config = format!("/config/topics/{name}");
        match kind {
            0 | 1 => topic(&name, number * 10 + value as u128, 1, value),
            2 => undo(&topic(&name, 0, 1, 0)),
            3 => vec![Op::set(state_path(&name, 0), state(value, value), None)],
            4 => vec![Op::set(
                format!("/brokers/topics/{name}"),
                assignment(number * 10 + 1, value as usize, 1),
                None,
            )],
            5 => vec![Op::create(config, format!(r#"{{"config":{{"segment.ms":"{value}"}}}}"#))],
            _ => vec![Op::delete(config, None)],
        }
    })
}

async fn follow(batches: Vec<Vec<Vec<Op>>>) {
    let rig = Rig::new().await;
    for batch in batches {
        let before = rig.cluster.image();
        for ops in batch {
            rig.writer.multi(&ops).await.ok();
        }
        let after = rig.cluster.sync().await.unwrap();

        let afresh = start(rig.store.connect()).await.image();
        assert!(after.topics().eq(afresh.topics()));
        let reported: BTreeSet<_> = after.topics_changed_since(&before).into_iter().collect();
        for topic in before.topics().chain(after.topics()) {
            assert!(
                before.topic(&topic.name) == after.topic(&topic.name)
                    || reported.contains(&topic.name)
            );
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 16,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn image_built_step_by_step_equals_one_read_afresh(
        batches in prop::collection::vec(prop::collection::vec(edit(), 1..30), 1..20),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.unwrap().block_on(follow(batches));
    }
}
