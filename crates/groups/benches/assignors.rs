//! Times the assignors on 10,000 partitions and 1,000 members: `cargo bench -p klamm-groups`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use fastrand::Rng;
use klamm_config::Assignor;
use klamm_groups::assignor::{Assignment, Subscriber, Topic, assign};
use klamm_protocol::TopicId;
use uuid::Uuid;

const PARTITIONS: usize = 10_000;
const MEMBERS: usize = 1000;
const RUNS: usize = 51;
const TARGET: Duration = Duration::from_millis(20);

fn main() {
    println!("| Assignor | Topics | Subscriptions | From nothing | One joins | From 1 member |");
    println!("|---|---|---|---|---|---|");
    let mut slowest = Duration::ZERO;
    for assignor in [Assignor::Uniform, Assignor::Range] {
        for (topics, mixed) in [(1, false), (100, false), (1000, false), (100, true)] {
            let times = row(assignor, topics, mixed);
            let cells = times.map(|time| format!("{:.1} ms", time.as_secs_f64() * 1000.0));
            let subscriptions = if mixed { "mixed" } else { "equal" };
            println!(
                "| {} | {topics} | {subscriptions} | {} |",
                assignor.name(),
                cells.join(" | ")
            );
            slowest = times.into_iter().fold(slowest, Duration::max);
        }
    }
    println!("\nThe slowest median is {slowest:.1?}, and the target is {TARGET:?}.");
}

/// The time to assign a group that had no members, all but one of them, and only one.
fn row(assignor: Assignor, topic_count: usize, mixed: bool) -> [Duration; 3] {
    let partitions = (PARTITIONS / topic_count) as i32;
    let topics: Vec<_> = (0..topic_count)
        .map(|number| Topic { id: TopicId(Uuid::from_u128(number as u128 + 1)), partitions })
        .collect();
    let mut rng = Rng::with_seed(1);
    let subscriptions: Vec<Vec<usize>> =
        (0..MEMBERS).map(|_| (0..topic_count).filter(|_| !mixed || rng.bool()).collect()).collect();
    let nothing = vec![Assignment::new(); MEMBERS];
    [0, MEMBERS - 1, 1].map(|earlier| {
        let mut previous = assign(assignor, &topics, &group(&subscriptions[..earlier], &nothing));
        previous.resize(MEMBERS, Assignment::new());
        let members = group(&subscriptions, &previous);
        median(|| {
            let targets = black_box(assign(assignor, &topics, black_box(&members)));
            assert_eq!(targets.iter().map(Assignment::len).sum::<usize>(), PARTITIONS);
        })
    })
}

fn group<'a>(subscriptions: &'a [Vec<usize>], previous: &'a [Assignment]) -> Vec<Subscriber<'a>> {
    let members = subscriptions.iter().zip(previous);
    members.map(|(topics, previous)| Subscriber { topics, previous }).collect()
}

fn median(run: impl Fn()) -> Duration {
    let mut times = [(); RUNS].map(|()| {
        let start = Instant::now();
        run();
        start.elapsed()
    });
    times.sort_unstable();
    times[RUNS / 2]
}
