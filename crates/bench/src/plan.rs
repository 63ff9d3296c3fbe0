//! Times the planner of `klamm balance` on a made-up cluster.

use std::time::Instant;

use klamm_balance::{Broker, Goal, Partition, Role, Tolerance, plan};
use klamm_protocol::BrokerId;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[arg(long, default_value_t = 200_000)]
    partitions: usize,
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(i32).range(6..))]
    brokers: i32,
}

/// Prints a line for each case. Every partition has three replicas, and sizes differ by up to a
/// million times.
pub(crate) fn run(Options { partitions, brokers }: Options) {
    let even = Goal::Even(Tolerance { percent_of_mean: 5, bytes: 0 });
    for (case, racks, empty, leaving) in [
        ("a tenth of the brokers are new", 1, brokers / 10, 0),
        ("half of the brokers are new", 1, brokers / 2, 0),
        ("a tenth are new, on three racks", 3, brokers / 10, 0),
        ("a tenth are drained, on three racks", 3, 0, brokers / 10),
    ] {
        let broker = |id| Broker {
            id: BrokerId(id),
            rack: Some((id % racks).to_string()),
            role: if id < leaving { Role::Leaving } else { Role::Open },
            room: i64::MAX / 2,
            largest_replica: None,
        };
        let (mut rng, in_use) = (fastrand::Rng::with_seed(1), (brokers - empty) / 3);
        let mut partition = || {
            let mut replicas =
                Vec::from_iter((0..3).map(|nth| BrokerId(3 * rng.i32(0..in_use) + nth)));
            rng.shuffle(&mut replicas);
            Partition { replicas, bytes: rng.u64(1000..2000) << rng.u32(..20), is_pinned: false }
        };
        let partitions = Vec::from_iter((0..partitions).map(|_| partition()));
        let (brokers, start) = (Vec::from_iter((0..brokers).map(broker)), Instant::now());
        let moves = plan(&brokers, &partitions, if leaving > 0 { &Goal::Drain } else { &even });
        let moves = moves.expect("every rack has room").len();
        println!("{case}: {moves} moves in {:.2} s", start.elapsed().as_secs_f64());
    }
}
