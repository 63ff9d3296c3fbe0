//! Whole brokers in one process, on a store, disks and links that the tests make fail.

mod client;
mod cluster;
mod faulty_disk;
mod link;

mod amplification;
mod consumers;
mod durability;
mod elections;
mod followers;
mod stalled_disks;
mod storage;
mod supervision;
mod transactions;
mod watermark;

use std::time::Duration;

/// Far more than any of these conditions takes. It only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(60);

/// Waits until `probe` gives `expected`.
async fn eventually<T: PartialEq<E> + std::fmt::Debug, E: std::fmt::Debug>(
    expected: E,
    mut probe: impl AsyncFnMut() -> T,
) {
    let (start, mut ticks) =
        (tokio::time::Instant::now(), tokio::time::interval(Duration::from_millis(10)));
    loop {
        let found = probe().await;
        if found == expected {
            return;
        }
        assert!(start.elapsed() < PATIENCE, "still {found:?}, and not {expected:?}");
        ticks.tick().await;
    }
}
