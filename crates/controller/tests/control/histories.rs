//! Random histories of faults against the real controller, which is slow and loses replies.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_metadata::{BrokerStatus, Partition};
use klamm_protocol::BrokerId;
use klamm_store::WriteFault;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokio::time::{Instant, timeout, timeout_at};

use crate::world::{World, numbers, settle};

const BROKERS: [i32; 4] = [1, 2, 3, 4];

#[derive(Clone, Debug)]
enum Event {
    /// Keeps at most this many records.
    Crash(i32, i64),
    Exit(i32),
    Start(i32),
    Expire(i32),
    AnnounceStop(i32),
    Commit,
    FallBehind(i32),
    CatchUp(i32),
    AnswerLogEnd(i32),
    MinIsr(usize),
    Reassign(Option<Vec<i32>>),
    ReplaceController,
    ControllerFault(WriteFault),
}

fn event() -> impl Strategy<Value = Event> {
    let broker = || 1..=4;
    let replicas = prop::sample::subsequence(&BROKERS[..], 1..=3).prop_shuffle();
    let faults = prop::sample::select(
        &[WriteFault::LoseRequest, WriteFault::LoseReply, WriteFault::Delay][..],
    );
    prop_oneof![
        3 => (broker(), 0..4i64).prop_map(|(id, kept)| Event::Crash(id, kept)),
        2 => broker().prop_map(Event::Exit),
        10 => broker().prop_map(Event::Start),
        1 => broker().prop_map(Event::Expire),
        1 => broker().prop_map(Event::AnnounceStop),
        8 => Just(Event::Commit),
        3 => broker().prop_map(Event::FallBehind),
        8 => broker().prop_map(Event::CatchUp),
        6 => broker().prop_map(Event::AnswerLogEnd),
        1 => (1..=3usize).prop_map(Event::MinIsr),
        1 => prop::option::weighted(0.7, replicas).prop_map(Event::Reassign),
        1 => Just(Event::ReplaceController),
        1 => faults.prop_map(Event::ControllerFault),
    ]
}

struct History {
    world: World,
    allows_unclean: bool,
    /// How many committed records each broker holds.
    held: BTreeMap<i32, i64>,
    last: Partition,
}

impl History {
    async fn new(allows_unclean: bool) -> Self {
        let world = World::new(4).await;
        let unclean = allows_unclean.to_string();
        world
            .create(
                &[1, 2, 3],
                &[("min.insync.replicas", "2"), ("unclean.leader.election.enable", &unclean)],
            )
            .await;
        let held = BROKERS.map(|id| (id, 0)).into();
        let history = Self { last: world.partition(), world, allows_unclean, held };
        history.slow_controller();
        history
    }

    /// Slow enough for events to overtake it, and for each of its writes to be seen.
    fn slow_controller(&self) {
        self.world.controller.client.set_latency(Duration::from_millis(2));
    }

    fn acts(&self, id: i32) -> bool {
        let own =
            self.world.brokers.get(&id).and_then(|(_, member)| *member.incarnation().borrow());
        let image = self.world.image();
        image
            .broker(BrokerId(id))
            .is_some_and(|broker| broker.admitted && Some(broker.incarnation) == own)
    }

    async fn apply(&mut self, event: Event) {
        let world = &mut self.world;
        match event {
            Event::Crash(id, kept) if world.brokers.contains_key(&id) => {
                world.kill(id).await;
                self.held.insert(id, self.held[&id].min(kept));
            }
            Event::Exit(id) if world.brokers.contains_key(&id) => world.exit_cleanly(id).await,
            Event::Start(id) if !world.brokers.contains_key(&id) => world.launch(id).await,
            Event::Expire(id) if world.brokers.contains_key(&id) => {
                world.brokers[&id].0.client.expire()
            }
            Event::AnnounceStop(id) if world.brokers.contains_key(&id) => {
                world.brokers[&id]
                    .1
                    .publish(BrokerStatus { stopping: true, ..BrokerStatus::default() });
            }
            Event::AnswerLogEnd(id) if world.brokers.contains_key(&id) => {
                world.brokers[&id].1.publish(world.log_end(0, self.held[&id]));
            }
            Event::MinIsr(count) => {
                world.configure("min.insync.replicas", &count.to_string()).await
            }
            Event::Reassign(replicas) => {
                // Without waiting for the controller, whose writes would go unchecked.
                timeout(Duration::from_millis(1), world.reassign(replicas.as_deref())).await.ok();
            }
            Event::ReplaceController => {
                world.controller.client.deliver();
                world.kill_controller().await;
                world.start_controller().await;
                self.slow_controller();
            }
            Event::ControllerFault(fault) => world.controller.client.inject(fault),
            event => self.lead(event).await,
        }
    }

    async fn lead(&mut self, event: Event) {
        let (leader, mut isr) = self.world.led();
        let replicas = numbers(&self.world.partition().replicas);
        if !self.acts(leader) {
            return;
        }
        match event {
            Event::Commit if isr.len() >= self.world.min_isr().min(replicas.len()) => {
                if isr.iter().all(|&id| self.acts(id)) {
                    isr.iter().for_each(|id| *self.held.get_mut(id).unwrap() += 1);
                }
                return;
            }
            Event::FallBehind(id) if id != leader => isr.retain(|&member| member != id),
            Event::CatchUp(id) if self.acts(id) && replicas.contains(&id) && !isr.contains(&id) => {
                self.held.insert(id, self.held[&leader]);
                isr.push(id);
            }
            _ => return,
        }
        let cluster = &self.world.brokers[&leader].0.cluster;
        cluster.change_isr(self.world.isr_change(&isr)).await;
    }

    /// Lets time pass, checking every state on the way.
    async fn watch(&mut self, milliseconds: u32) {
        let end = Instant::now() + Duration::from_millis(milliseconds.into());
        let mut images = self.world.observer.cluster.watch();
        self.check();
        while timeout_at(end, images.changed()).await.is_ok() {
            self.check();
        }
        self.world.observer.cluster.sync().await.unwrap();
        self.check();
    }

    fn check(&mut self) {
        let partition = self.world.partition();
        let previous = std::mem::replace(&mut self.last, partition.clone());
        let (old, new) = (previous.state.unwrap(), partition.state.unwrap());
        for (id, held) in &mut self.held {
            *held *= i64::from(partition.replicas.contains(&BrokerId(*id)));
        }
        assert!(new.leader_epoch >= old.leader_epoch);
        assert!(new.leader == old.leader || new.leader_epoch > old.leader_epoch);
        assert!(
            new.isr.iter().all(|id| partition.replicas.contains(id) && !new.eligible.contains(id))
        );
        let Some(leader) = new.leader else { return assert!(new.isr.is_empty()) };
        assert!(new.isr.contains(&leader));
        if self.allows_unclean {
            return;
        }
        let was_complete = old.isr.contains(&leader) || old.eligible.contains(&leader);
        assert!(
            was_complete || old.leader.is_none() || old.version == new.version,
            "{old:?} to {new:?}"
        );
        if self.acts(leader.0) {
            assert_eq!(
                Some(&self.held[&leader.0]),
                self.held.values().max(),
                "{new:?} with {:?}",
                self.held
            );
        }
    }

    /// Brings every broker back and lets replicas do their part.
    async fn heal(&mut self) {
        for step in
            [Event::Start, Event::AnswerLogEnd, Event::AnswerLogEnd, Event::CatchUp, Event::CatchUp]
        {
            for id in BROKERS {
                self.apply(step(id)).await;
                self.watch(20).await;
            }
            // Long enough for the controller to get past every fault that was queued for it.
            self.watch(5000).await;
        }
    }
}

async fn run(allows_unclean: bool, events: Vec<(Event, u32)>) {
    let mut history = History::new(allows_unclean).await;
    for (event, pause) in events {
        history.apply(event).await;
        history.watch(pause).await;
    }
    history.heal().await;

    let partition = history.world.partition();
    assert!(!partition.is_being_reassigned(), "{partition:?}");
    assert_eq!(history.world.state().isr.len(), partition.replicas.len(), "{partition:?}");
    settle().await;
    assert_eq!(history.world.partition(), partition);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn leaders_hold_every_surviving_record_and_the_cluster_converges(
        allows_unclean in prop::bool::weighted(0.2),
        events in prop::collection::vec((event(), 1..25u32), 0..100),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.unwrap().block_on(run(allows_unclean, events));
    }
}
