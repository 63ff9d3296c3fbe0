use klamm_coordinator::testing::seeded;
use proptest::prelude::*;

use super::*;

const CLIENTS: usize = 4;
const INSTANCES: [Option<&str>; CLIENTS] = [Some("one"), Some("two"), None, None];

#[derive(Clone, Debug)]
enum Step {
    Beat(usize),
    BeatUnanswered(usize),
    Revoke(usize),
    Subscribe(usize, &'static str),
    Leave(usize),
    Crash(usize),
    Grow(usize),
    Pass(Duration),
    RefuseAppends(bool),
    FailOver,
}

fn step() -> impl Strategy<Value = Step> {
    let client = || 0..CLIENTS;
    let topics = prop::sample::select(&["", "t", "u", "tu"][..]);
    prop_oneof![
        16 => client().prop_map(Step::Beat),
        2 => client().prop_map(Step::BeatUnanswered),
        6 => client().prop_map(Step::Revoke),
        2 => (client(), topics).prop_map(|(client, topics)| Step::Subscribe(client, topics)),
        1 => client().prop_map(Step::Leave),
        1 => client().prop_map(Step::Crash),
        1 => (0..2_usize).prop_map(Step::Grow),
        4 => (0..12_000_u64).prop_map(|millis| Step::Pass(Duration::from_millis(millis))),
        1 => prop::bool::weighted(0.3).prop_map(Step::RefuseAppends),
        1 => Just(Step::FailOver),
    ]
}

struct World {
    rig: Rig,
    clients: [Consumer; CLIENTS],
    sizes: [(char, i32); 2],
    runs: usize,
}

impl World {
    fn new() -> Self {
        let (rig, sizes) = (Rig::new(), [('t', 3), ('u', 5)]);
        let mut world = Self { rig, clients: Default::default(), sizes, runs: 0 };
        (0..CLIENTS).for_each(|client| world.restart(client));
        world.publish_topics();
        world
    }

    fn publish_topics(&self) {
        self.rig.set_topics(&self.sizes, Duration::from_secs(1));
    }

    fn restart(&mut self, client: usize) {
        self.runs += 1;
        let id = format!("m{}", self.runs);
        self.clients[client] = Consumer { instance: INSTANCES[client], ..Consumer::of(&id, "tu") };
    }

    async fn beat(&mut self, client: usize) {
        let client = &mut self.clients[client];
        match client.beat(&self.rig).await {
            Ok(()) | Err(CoordinatorNotAvailable | UnreleasedInstanceId) => {}
            Err(FencedMemberEpoch) => lose_everything(client),
            Err(code) => panic!("{client:?} was refused: {code}"),
        }
    }

    async fn take(mut self, step: Step) -> Self {
        match step {
            Step::Beat(client) => self.beat(client).await,
            Step::BeatUnanswered(it) => drop(self.rig.send(self.clients[it].request()).await),
            Step::Revoke(client) => self.clients[client].revoke(),
            Step::Subscribe(client, topics) => self.clients[client].topics = topics.into(),
            Step::Leave(client) => {
                let epoch = if INSTANCES[client].is_some() { -2 } else { -1 };
                let _ = self.clients[client].leave(&self.rig, epoch).await;
                self.restart(client);
            }
            Step::Crash(client) => self.restart(client),
            Step::Grow(topic) => {
                self.sizes[topic].1 += 1;
                self.publish_topics();
            }
            Step::Pass(time) => self.pass(time).await,
            Step::RefuseAppends(on) => self.rig.log.refuse_appends(on.then_some(NotEnoughReplicas)),
            Step::FailOver => {
                let before = self.rig.consumer_group();
                self.rig = self.rig.fail_over().await;
                assert_eq!(self.rig.consumer_group(), before);
            }
        }
        self
    }

    /// A client that has timed out has lost its partitions, as a real one finds by its own timers.
    async fn pass(&mut self, time: Duration) {
        pass(time).await;
        let members = self.rig.consumer_group().map(|group| group.members).unwrap_or_default();
        let is_member = |id: &str| members.iter().any(|member| member.member_id.as_str() == id);
        self.clients.iter_mut().filter(|it| !is_member(&it.id)).for_each(lose_everything);
    }

    fn owned(&self) -> Partitions {
        let mut owned = Partitions::new();
        for partition in self.clients.iter().flat_map(|client| &client.owned) {
            assert!(owned.insert(*partition), "{partition:?} has two owners: {:?}", self.clients);
        }
        owned
    }

    /// Goes on for longer than the sessions of crashed clients last.
    async fn assert_that_it_converges(mut self) {
        self.rig.log.refuse_appends(None);
        for _ in 0..16 {
            self.pass(Duration::from_secs(5)).await;
            for client in 0..CLIENTS {
                self.beat(client).await;
                self.owned();
                self.clients[client].revoke();
            }
        }
        let is_wanted = |topic| self.clients.iter().any(|client| client.topics.contains(topic));
        let wanted = self.sizes.into_iter().filter(|&(topic, _)| is_wanted(topic));
        let wanted = wanted.flat_map(|(topic, size)| (0..size).map(move |index| (topic, index)));
        assert_eq!(self.owned(), wanted.collect());
        assert_eq!(self.rig.consumer_state(), format!("Stable {CLIENTS}"));
    }
}

fn lose_everything(client: &mut Consumer) {
    (client.epoch, client.assigned, client.owned) = Default::default();
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn no_partition_ever_has_two_owners_and_every_group_converges(
        steps in prop::collection::vec(step(), 0..150),
    ) {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
            let mut world = World::new();
            for step in steps {
                world = world.take(step).await;
                world.owned();
            }
            world.assert_that_it_converges().await;
        });
    }
}
