//! How many replicas a topic gets by default, and how the internal topics grow.

use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_config::{MIN_ISR, Properties};
use klamm_controller::{Mode, NewTopic, Reassignment, ReplicaCount};
use klamm_metadata::{ConfigResource, IsrChange, Topic};
use klamm_protocol::{BrokerId, TopicName, TopicPartition};
use klamm_store::Op;

use crate::world::{TIMEOUT, World, ids, properties, settle};

const OFFSETS: &str = TopicName::CONSUMER_OFFSETS;
const TRANSACTIONS: &str = TopicName::TRANSACTION_STATE;

impl World {
    /// Brokers that are set up for ZooKeeper.
    async fn cluster(brokers: i32, settings: &[(&str, &str)]) -> Self {
        let shared = [
            ("zookeeper.connect", "zookeeper:2181"),
            ("offsets.topic.num.partitions", "12"),
            ("transaction.state.log.num.partitions", "1"),
        ];
        Self::with_settings(brokers, &[&shared, settings].concat()).await
    }

    /// Returns the replication factor.
    async fn add(&self, topic: NewTopic) -> usize {
        let created = self.admin.create_topics(vec![topic], Mode::Apply, TIMEOUT).await.remove(0);
        settle().await;
        created.unwrap().replication_factor
    }

    fn topic(&self, name: &str) -> Arc<Topic> {
        self.image().topic(name).unwrap().clone()
    }

    /// The numbers of replicas that the topic's partitions have, and its min ISR.
    fn copies(&self, name: &str) -> (Vec<usize>, Option<usize>) {
        let topic = self.topic(name);
        let counts: BTreeSet<_> = topic.partitions.iter().map(|it| it.replicas.len()).collect();
        (Vec::from_iter(counts), topic.config.get(MIN_ISR).map(|text| text.parse().unwrap()))
    }

    fn being_reassigned(&self, name: &str) -> usize {
        self.topic(name).partitions.iter().filter(|it| it.is_being_reassigned()).count()
    }

    /// Has each leader let the running replicas into its ISR, until no more are added.
    async fn catch_up(&self, name: &str) {
        loop {
            let (image, topic) = (self.image(), self.topic(name));
            for partition in &topic.partitions {
                let state = partition.state.as_ref().unwrap();
                let leader = state.leader.unwrap();
                let running = partition.replicas.iter().filter_map(|&id| image.broker(id));
                let joining: Vec<_> = running.map(|it| (it.id, it.incarnation)).collect();
                if joining.len() > state.isr.len() {
                    let change = IsrChange {
                        partition: TopicPartition::new(name, partition.index),
                        topic_id: topic.id,
                        leader_epoch: state.leader_epoch,
                        based_on: state.version,
                        leader: (leader, self.incarnation(leader.0)),
                        isr: joining.iter().map(|(id, _)| *id).collect(),
                        joining,
                        min_isr: 1,
                    };
                    self.observer.cluster.change_isr(change).await;
                }
            }
            settle().await;
            if self.topic(name) == topic {
                return;
            }
        }
    }

    async fn join(&mut self, brokers: &[i32], name: &str) {
        for &id in brokers {
            self.start(id).await;
        }
        self.catch_up(name).await;
    }

    async fn store_min_isr(&self, resource: ConfigResource, min_isr: &str) {
        let edit = |stored: &Properties| {
            Ok(stored.clone().into_iter().chain(properties(&[(MIN_ISR, min_isr)])).collect())
        };
        self.admin.alter_config(resource, Mode::Apply, edit).await.unwrap();
        settle().await;
    }

    async fn move_first_partition(&self, name: &str, replicas: Option<&[i32]>) {
        let partition = TopicPartition::new(name, 0);
        let request = Reassignment { partition, replicas: replicas.map(ids) };
        let results = self.admin.reassign(&[request], ReplicaCount::MayChange, TIMEOUT).await;
        assert_eq!(results, [Ok(())]);
        settle().await;
    }

    /// As release 3df3563 created it on one broker.
    async fn add_old_transaction_log(&self) {
        let topic = r#"{"version":3,"topic_id":"b3JkZXJzLW9yZGVycy0xMg","partitions":{"0":[1]}}"#;
        let config = r#"{"version":1,"config":{"min.insync.replicas":"1"}}"#;
        self.write(&[
            Op::create(format!("/brokers/topics/{TRANSACTIONS}"), topic),
            Op::create(format!("/config/topics/{TRANSACTIONS}"), config),
        ])
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn topic_gets_a_replica_for_each_broker_up_to_three() {
    for (brokers, factor) in [(1, 1), (2, 2), (3, 3), (5, 3)] {
        let world = World::cluster(brokers, &[]).await;
        for name in ["orders", OFFSETS, TRANSACTIONS] {
            assert_eq!(world.add(NewTopic::named(name)).await, factor);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn broker_that_is_restarting_counts_and_one_that_was_emptied_does_not() {
    let mut world = World::cluster(3, &[]).await;
    world.create(&[1, 3], &[]).await;
    world.reassign(Some(&[1])).await.unwrap();
    world.crash(2).await;
    world.stop(3).await;

    world.add(NewTopic { partitions: Some(2), ..NewTopic::named("new") }).await;

    assert!(world.topic("new").partitions.iter().all(|it| it.replicas == ids(&[1, 2])));
}

#[tokio::test(start_paused = true)]
async fn broker_that_is_known_only_by_its_replicas_counts() {
    let world = World::cluster(1, &[]).await;
    let topic = r#"{"version":1,"partitions":{"0":[1,2,3]}}"#;
    world.write(&[Op::create(format!("/brokers/topics/{OFFSETS}"), topic)]).await;

    assert_eq!(world.add(NewTopic::named("new")).await, 3);
}

#[tokio::test(start_paused = true)]
async fn internal_topics_grow_and_get_a_min_isr_of_two_with_the_third_replica_in_sync() {
    for name in [OFFSETS, TRANSACTIONS] {
        let mut world = World::cluster(1, &[]).await;
        world.add(NewTopic::named(name)).await;

        world.join(&[2], name).await;
        assert_eq!(world.copies(name), (vec![2], None));
        world.start(3).await;
        assert_eq!(world.copies(name).1, None);
        world.join(&[4], name).await;
        assert_eq!(world.copies(name), (vec![3], Some(2)));
        assert_eq!(world.being_reassigned(name), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn few_partitions_grow_at_once_and_another_controller_goes_on() {
    let mut world = World::cluster(1, &[]).await;
    world.add(NewTopic::named(OFFSETS)).await;
    world.start(2).await;
    world.start(3).await;
    assert_eq!(world.being_reassigned(OFFSETS), 5);

    world.kill_controller().await;
    world.start_controller().await;
    settle().await;
    assert_eq!(world.being_reassigned(OFFSETS), 5);

    world.catch_up(OFFSETS).await;
    assert_eq!(world.copies(OFFSETS), (vec![3], Some(2)));
    let topic = world.topic(OFFSETS);
    for id in ids(&[1, 2, 3]) {
        assert_eq!(topic.partitions.iter().filter(|it| it.replicas[0] == id).count(), 4);
    }
}

#[tokio::test(start_paused = true)]
async fn new_replicas_go_to_other_racks() {
    let mut world = World::cluster(1, &[]).await;
    world.add(NewTopic::named(OFFSETS)).await;
    world.kill_controller().await;
    for id in 2..=6 {
        world.launch(id).await;
    }
    world.start_controller().await;
    settle().await;

    world.catch_up(OFFSETS).await;

    for partition in &world.topic(OFFSETS).partitions {
        assert_eq!(partition.replicas.iter().map(|id| id.0 % 3).collect::<BTreeSet<_>>().len(), 3);
    }
}

#[tokio::test(start_paused = true)]
async fn broker_that_dies_while_it_copies_holds_up_no_other() {
    let mut world = World::cluster(1, &[]).await;
    world.add(NewTopic::named(OFFSETS)).await;
    world.start(2).await;
    world.crash(2).await;

    world.join(&[3], OFFSETS).await;

    for partition in &world.topic(OFFSETS).partitions {
        assert!(partition.state.as_ref().unwrap().isr.contains(&BrokerId(3)));
    }
}

#[tokio::test(start_paused = true)]
async fn min_isr_of_one_that_an_earlier_release_stored_is_raised_unless_the_operator_repeats_it() {
    for (is_repeated, min_isr) in [(false, 2), (true, 1)] {
        let mut world = World::cluster(1, &[]).await;
        world.add_old_transaction_log().await;
        if is_repeated {
            world.store_min_isr(ConfigResource::Topic(TRANSACTIONS.into()), "1").await;
        }

        world.join(&[2, 3], TRANSACTIONS).await;

        assert_eq!(world.copies(TRANSACTIONS), (vec![3], Some(min_isr)));
    }
}

#[tokio::test(start_paused = true)]
async fn numbers_in_the_settings_are_left_alone() {
    for (setting, name, copies) in [
        (("offsets.topic.replication.factor", "1"), OFFSETS, (vec![1], None)),
        (("transaction.state.log.replication.factor", "1"), TRANSACTIONS, (vec![1], None)),
        (("min.insync.replicas", "1"), OFFSETS, (vec![3], None)),
        (("transaction.state.log.min.isr", "1"), TRANSACTIONS, (vec![3], Some(1))),
    ] {
        let mut world = World::cluster(1, &[setting]).await;
        world.add(NewTopic::named(name)).await;

        world.join(&[2, 3], name).await;

        assert_eq!(world.copies(name), copies, "{setting:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn min_isr_that_is_stored_later_replaces_the_default() {
    for (resource, on_topic) in [
        (ConfigResource::Broker(None), None),
        (ConfigResource::Broker(Some(BrokerId(2))), None),
        (ConfigResource::Topic(OFFSETS.into()), Some(1)),
    ] {
        let world = World::cluster(3, &[]).await;
        world.add(NewTopic::named(OFFSETS)).await;
        assert_eq!(world.copies(OFFSETS).1, Some(2));

        world.store_min_isr(resource, "1").await;

        assert_eq!(world.copies(OFFSETS).1, on_topic);
    }
}

#[tokio::test(start_paused = true)]
async fn numbers_that_a_client_created_the_topic_with_are_left_alone() {
    let named = || NewTopic::named(TRANSACTIONS);
    for (topic, copies) in [
        (NewTopic { replication_factor: Some(1), ..named() }, (vec![1], None)),
        (NewTopic { assignments: vec![(0, ids(&[1, 2]))], ..named() }, (vec![2], None)),
        (NewTopic { config: properties(&[(MIN_ISR, "1")]), ..named() }, (vec![3], Some(1))),
    ] {
        let world = World::cluster(3, &[]).await;

        world.add(topic).await;

        assert_eq!(world.copies(TRANSACTIONS), copies);
    }
}

#[tokio::test(start_paused = true)]
async fn topic_that_the_operator_has_reassigned_or_whose_growth_was_cancelled_stays_as_it_is() {
    for replicas in [Some(&[1][..]), None] {
        let mut world = World::cluster(1, &[]).await;
        world.add(NewTopic::named(TRANSACTIONS)).await;
        world.start(2).await;

        world.move_first_partition(TRANSACTIONS, replicas).await;
        world.join(&[3], TRANSACTIONS).await;

        assert_eq!(world.copies(TRANSACTIONS), (vec![1], None));
    }
}

#[tokio::test(start_paused = true)]
async fn unreadable_settings_are_not_overwritten() {
    let world = World::cluster(3, &[]).await;
    let config = format!("/config/topics/{OFFSETS}");
    let topic = r#"{"version":1,"partitions":{"0":[1,2,3]}}"#;

    world
        .write(&[Op::create(format!("/brokers/topics/{OFFSETS}"), topic), Op::create(&config, "{")])
        .await;

    assert_eq!(world.read(&config).await, Some(serde_json::Value::Null));
}

#[tokio::test(start_paused = true)]
async fn partitions_that_a_tool_adds_are_never_shown_and_the_topic_still_grows() {
    let mut world = World::cluster(1, &[]).await;
    world.add(NewTopic::named(TRANSACTIONS)).await;
    world.kill_controller().await;
    let path = format!("/brokers/topics/{TRANSACTIONS}");

    world.write(&[Op::set(&path, r#"{"version":1,"partitions":{"0":[1],"1":[1]}}"#, None)]).await;
    assert_eq!(world.topic(TRANSACTIONS).partitions.len(), 1);

    world.start_controller().await;
    world.join(&[2], TRANSACTIONS).await;
    assert_eq!(world.read(&path).await.unwrap()["partitions"], serde_json::json!({"0": [1, 2]}));
}
