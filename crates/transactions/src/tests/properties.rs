//! Producers that retry, repeat and fence each other, on a coordinator that keeps failing.

use klamm_coordinator::testing::seeded;
use proptest::prelude::*;

use super::*;

/// A request is made as what the id's producer was this many changes ago.
type Age = usize;

#[derive(Clone, Debug)]
enum Step {
    Init(Option<Age>),
    Add(Age, i32),
    End(Age, TxnOutcome),
    /// Leaves the producer id two epochs.
    SkipEpochs,
    Wait(Duration),
    RefuseAppends(bool),
    RefuseMarkers(Option<i32>),
    /// Commits nothing from now on, so that the next failover loses it.
    Isolate,
    FailOver,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let age = || prop_oneof![3 => Just(0), 1 => 1..3_usize];
    let outcome = prop::sample::select(&[Commit, Abort][..]);
    let step = prop_oneof![
        2 => prop::option::of(age()).prop_map(Step::Init),
        8 => (age(), 0..3).prop_map(|(age, index)| Step::Add(age, index)),
        6 => (age(), outcome).prop_map(|(age, outcome)| Step::End(age, outcome)),
        1 => Just(Step::SkipEpochs),
        2 => prop::sample::select(&[1, 80][..]).prop_map(|it| Step::Wait(Duration::from_secs(it))),
        1 => prop::bool::weighted(0.3).prop_map(Step::RefuseAppends),
        2 => prop::option::weighted(0.3, 0..3).prop_map(Step::RefuseMarkers),
        1 => Just(Step::Isolate),
        3 => Just(Step::FailOver),
    ];
    prop::collection::vec(step, 1..60)
}

struct Run {
    rig: Rig,
    protocol: TxnProtocol,
    /// Each identity that a reply has given out, oldest first.
    granted: Vec<Producer>,
    /// The log of a follower that has been cut off.
    behind: Option<Arc<FakeLog>>,
    /// Each acknowledged add, with the number of markers written before it.
    added: Vec<(Producer, i32, usize)>,
    /// Each acknowledged end, with the number of adds acknowledged before it.
    ended: Vec<(Producer, TxnOutcome, usize)>,
}

impl Run {
    async fn play(protocol: TxnProtocol, steps: Vec<Step>) -> Self {
        let rig = Rig::new();
        let granted = vec![rig.init(None).await.unwrap()];
        let mut run = Self { rig, protocol, granted, behind: None, added: vec![], ended: vec![] };
        for step in steps.into_iter().chain([Step::FailOver, Step::RefuseMarkers(None)]) {
            run.take(step).await;
        }
        sleep(2 * TIMEOUT).await;
        run
    }

    fn producer(&self, age: Age) -> Producer {
        self.granted[self.granted.len().saturating_sub(age + 1)]
    }

    fn grant(&mut self, producer: Producer) {
        assert!(producer.is_usable());
        let latest = self.producer(0);
        assert!((producer.id, producer.epoch) >= (latest.id, latest.epoch));
        self.granted.extend((producer != latest).then_some(producer));
    }

    async fn take(&mut self, step: Step) {
        match step {
            Step::Init(age) => {
                let granted = self.rig.init(age.map(|age| self.producer(age))).await;
                granted.into_iter().for_each(|producer| self.grant(producer));
            }
            Step::Add(age, index) => {
                if self.rig.add(self.producer(age), self.protocol, &[index]).await.is_ok() {
                    let markers = self.rig.cluster.written.lock().len();
                    self.added.push((self.producer(age), index, markers));
                }
            }
            Step::End(age, outcome) => self.end(self.producer(age), outcome).await,
            Step::SkipEpochs => self.skip_epochs().await,
            Step::Wait(time) => sleep(time).await,
            Step::RefuseAppends(refuse) => {
                self.rig.log.refuse_appends(refuse.then_some(ErrorCode::NotEnoughReplicas));
            }
            Step::RefuseMarkers(None) => self.rig.cluster.heal(),
            Step::RefuseMarkers(Some(broker)) => {
                self.rig.cluster.refuse(broker, ErrorCode::RequestTimedOut);
            }
            Step::Isolate if self.behind.is_none() => {
                self.behind = Some(self.rig.log.successor());
                self.rig.log.hold_commits(true);
            }
            Step::Isolate => {}
            Step::FailOver => self.fail_over().await,
        }
    }

    async fn end(&mut self, producer: Producer, outcome: TxnOutcome) {
        let open = self.rig.transaction().filter(|it| it.state == State::Ongoing);
        let ended = self.rig.end(producer, self.protocol, outcome).await;
        if let Some(open) = open.filter(|open| open.producer != producer && self.behind.is_none()) {
            assert_eq!(self.rig.transaction(), Some(open), "a late end touched a transaction");
        }
        if let Ok(next) = ended {
            self.ended.push((producer, outcome, self.added.len()));
            self.grant(next);
        }
    }

    async fn skip_epochs(&mut self) {
        let Ok(fresh) = self.rig.init(None).await else { return };
        let late = at(fresh, fresh.epoch.0.max(Producer::LAST_EPOCH.0 - 1));
        self.rig.set_producer(late).await;
        self.grant(late);
    }

    async fn fail_over(&mut self) {
        if let Some(behind) = self.behind.take() {
            return self.rig.fail_over_to(behind).await;
        }
        let live = self.rig.transaction().map(|it| Transaction { before_bump: None, ..it });
        let log = self.rig.log.successor();
        log.refuse_appends(Some(ErrorCode::NotEnoughReplicas));
        self.rig.fail_over_to(log).await;
        assert_eq!(self.rig.transaction(), live, "replay differs from the live state");
        self.rig.log.refuse_appends(None);
    }

    /// The first marker after an add, which decides whatever was written under that add.
    fn fate(&self, (producer, partition, markers_before): (Producer, i32, usize)) -> Written {
        let written = self.rig.cluster.written.lock();
        let mut later = written[markers_before..].iter();
        let marker = *later.find(|it| it.partition == partition).expect("a transaction hangs");
        assert!(marker.producer.id == producer.id && marker.producer.epoch >= producer.epoch);
        marker
    }
}

fn play(protocol: TxnProtocol, steps: Vec<Step>) -> Run {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(Run::play(protocol, steps))
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn in_v2_an_epoch_has_one_outcome_everywhere_and_its_producer_hears_that_one(steps in steps()) {
        let run = play(V2, steps);
        let fates = run.added.iter().map(|&add| (add.0, run.fate(add).outcome));
        let heard = run.ended.iter().map(|&(producer, outcome, _)| (producer, outcome));
        let written = run.rig.cluster.written.lock().clone();
        let marked = written.iter().map(|it| (at(it.producer, it.producer.epoch.0 - 1), it.outcome));
        let mut outcomes = BTreeMap::new();
        for (producer, outcome) in fates.chain(heard).chain(marked) {
            let first = outcomes.entry((producer.id, producer.epoch)).or_insert(outcome);
            prop_assert_eq!(*first, outcome, "{:?}", producer);
        }
    }

    #[test]
    fn a_classic_end_that_is_acknowledged_decides_the_add_before_it(steps in steps()) {
        let run = play(Classic, steps);
        let fates: Vec<_> = run.added.iter().map(|&add| run.fate(add)).collect();
        for &(producer, outcome, adds_before) in &run.ended {
            if let Some(last) = adds_before.checked_sub(1) && run.added[last].0 == producer {
                prop_assert_eq!(fates[last].outcome, outcome);
            }
        }
    }
}
