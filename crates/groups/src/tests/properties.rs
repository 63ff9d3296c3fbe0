//! Random requests from a few clients of one group, with refused appends and passing time.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_coordinator::testing::seeded;
use klamm_protocol::messages::{JoinGroupResponse, SyncGroupResponse};
use klamm_protocol::records::TxnOutcome;
use proptest::prelude::*;

use super::rig::*;

const TOPICS: [&str; 2] = ["t", "u"];

/// Clients 0 and 1 are static. The others are dynamic, and the last is asked for an id first.
const CLIENTS: usize = 4;

#[derive(Clone, Debug)]
enum Step {
    Join { client: usize, restarted: bool, topic: usize },
    SyncAll,
    Sync(usize),
    Heartbeat(usize),
    Leave(usize),
    Commit { client: usize, topic: usize, producer: Option<i64> },
    EndTransaction(i64, bool),
    Delete(Option<usize>),
    Refuse(bool),
    Pass(u64),
    FailOver,
}

fn step() -> impl Strategy<Value = Step> {
    let (client, topic, producer) = (|| 0..CLIENTS, || 0..TOPICS.len(), || 0..2_i64);
    prop_oneof![
        8 => (client(), prop::bool::weighted(0.2), topic())
            .prop_map(|(client, restarted, topic)| Step::Join { client, restarted, topic }),
        5 => Just(Step::SyncAll),
        1 => client().prop_map(Step::Sync),
        1 => client().prop_map(Step::Heartbeat),
        1 => client().prop_map(Step::Leave),
        4 => (client(), topic(), prop::option::of(producer()))
            .prop_map(|(client, topic, producer)| Step::Commit { client, topic, producer }),
        2 => (producer(), any::<bool>()).prop_map(|(id, commit)| Step::EndTransaction(id, commit)),
        1 => prop::option::of(topic()).prop_map(Step::Delete),
        1 => prop::bool::weighted(0.3).prop_map(Step::Refuse),
        5 => (0..7000_u64).prop_map(Step::Pass),
        1 => Just(Step::FailOver),
    ]
}

struct World {
    rig: Rig,
    /// The last reply that gave each client an id.
    clients: [JoinGroupResponse; CLIENTS],
    joins: Vec<(usize, Call<JoinGroupResponse>)>,
    syncs: Vec<Call<Result<SyncGroupResponse, ErrorCode>>>,
    /// The size that each generation was announced with, since the last load.
    generations: BTreeMap<i32, usize>,
    commits: i64,
}

impl World {
    async fn take(mut self, step: Step) -> Self {
        let (rig, clients) = (&self.rig, &self.clients);
        match step {
            Step::Join { client, restarted, topic } => self.join(client, restarted, TOPICS[topic]),
            Step::SyncAll => self.syncs.extend(clients.iter().map(|it| rig.sync(sync_of(it)))),
            Step::Sync(client) => self.syncs.push(rig.sync(sync_of(&clients[client]))),
            Step::Heartbeat(client) => drop(rig.heartbeat(&clients[client])),
            Step::Leave(client) => drop(rig.leave(&clients[client].member_id, None)),
            Step::Commit { client, topic, producer } => {
                self.commit(client, TOPICS[topic], producer);
            }
            Step::EndTransaction(id, true) => drop(rig.end_transaction(id, TxnOutcome::Commit)),
            Step::EndTransaction(id, false) => drop(rig.end_transaction(id, TxnOutcome::Abort)),
            Step::Delete(Some(topic)) => drop(rig.delete_offset(TOPICS[topic])),
            Step::Delete(None) => drop(now(rig.groups.delete_group("g"))),
            Step::Refuse(refuse) => rig.log.refuse_appends(refuse.then_some(NotEnoughReplicas)),
            Step::Pass(millis) => pass(Duration::from_millis(millis)).await,
            Step::FailOver => {
                self.rig = self.rig.fail_over().await;
                self.generations.clear();
            }
        }
        self.collect_replies();
        self
    }

    fn join(&mut self, client: usize, restarted: bool, topic: &str) {
        let request = if restarted { newcomer() } else { returning(&self.clients[client]) };
        let request = request
            .with_group_instance_id(["a", "b"].get(client).copied().map(text))
            .with_protocols(protocols(&["range", topic], topic));
        self.joins.push((client, self.rig.join_at([9, 5, 3, 9][client], request)));
    }

    fn commit(&mut self, client: usize, topic: &str, producer: Option<i64>) {
        self.commits += 1;
        let before = self.rig.offset(topic);
        let kind = producer.map_or(PLAIN, by);
        let outcome = self.rig.commit(caller(&self.clients[client]), kind, at(topic, self.commits));
        let takes_effect = outcome.is_ok() && producer.is_none();
        assert_eq!(self.rig.offset(topic), if takes_effect { Some(self.commits) } else { before });
    }

    fn collect_replies(&mut self) {
        for (client, call) in self.joins.extract_if(.., |(_, call)| !call.is_parked()) {
            let reply = call.reply();
            if !reply.members.is_empty() {
                let size =
                    *self.generations.entry(reply.generation_id).or_insert(reply.members.len());
                assert_eq!(size, reply.members.len(), "a generation keeps its members");
            }
            match error(&reply) {
                None | Some(MemberIdRequired) => self.clients[client] = reply,
                Some(UnknownMemberId) => self.clients[client] = JoinGroupResponse::default(),
                Some(_) => {}
            }
        }
        self.syncs.retain_mut(Call::is_parked);
        let state = self.rig.state();
        assert!(self.joins.is_empty() || state.starts_with("PreparingRebalance"));
        assert!(self.syncs.is_empty() || state.starts_with("CompletingRebalance"));
        if state == "Dead" {
            self.generations.clear();
        }
    }

    async fn assert_that_a_replay_agrees(&self) {
        let replayed = Rig::on(self.rig.log.successor(), |_| {}).loaded().await;
        for (topic, isolation) in
            TOPICS.iter().flat_map(|it| [(it, Isolation::Stable), (it, Isolation::LastCommitted)])
        {
            assert_eq!(replayed.fetch(topic, isolation), self.rig.fetch(topic, isolation));
        }
        if self.rig.state().starts_with("Stable") {
            assert_eq!(replayed.describe(), self.rig.describe());
            for client in &self.clients {
                let is_member = |rig: &Rig| rig.commit(caller(client), by(9), at("probe", 0));
                if is_member(&self.rig) != Err(CoordinatorNotAvailable) {
                    assert_eq!(is_member(&replayed), is_member(&self.rig));
                }
            }
        }
    }
}

async fn run(steps: Vec<Step>) {
    let (clients, joins, syncs, generations) = Default::default();
    let mut world = World { rig: Rig::new(), clients, joins, syncs, generations, commits: 0 };
    for step in steps {
        world = world.take(step).await;
        world.assert_that_a_replay_agrees().await;
    }
    pass(Duration::from_mins(1)).await;
    world.collect_replies();
    let state = world.rig.state();
    assert!(state == "Empty 0" || state == "Dead", "silent members stayed: {state}");
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn the_log_replays_to_the_live_state_and_no_request_is_left_parked(
        steps in prop::collection::vec(step(), 0..80),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.unwrap().block_on(run(steps));
    }
}
