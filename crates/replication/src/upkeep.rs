//! The periodic work on all replicas. There is one timer for each job, and none for a partition.

use std::sync::Arc;
use std::time::Duration;

use klamm_blocking::blocking;
use klamm_config::BrokerConfig;
use tokio::time::sleep;

use crate::{Replica, Replicas, cleaner, log_dirs};

/// However the settings read, no job runs more often than this.
pub(crate) const SHORTEST_PERIOD: Duration = Duration::from_millis(10);

/// Runs every job, for as long as it is polled.
pub(crate) async fn run(replicas: Arc<Replicas>) {
    let readers = every(
        &replicas,
        |config| config.replica_lag_time_max / 2,
        async || {
            replicas.all().iter().for_each(Replica::check_followers);
            replicas.sessions.lock().expire();
        },
    );
    let checkpoints =
        every(&replicas, checkpoint_interval, async || replicas.write_checkpoints().await);
    let retention = every(
        &replicas,
        |config| config.log_retention_check_interval,
        async || {
            for replica in replicas.all() {
                replica.apply_retention().await;
                tokio::task::consume_budget().await;
            }
        },
    );
    let producers = every(
        &replicas,
        |config| config.producer_id_expiration_check_interval,
        async || {
            replicas.all().iter().for_each(|replica| replica.expire_producers());
        },
    );
    tokio::join!(
        readers,
        checkpoints,
        retention,
        producers,
        cleaner::run(&replicas),
        log_dirs::run(&replicas)
    );
}

impl Replicas {
    /// Saves each log's start offset, high watermark and recovery point, where they have changed.
    pub(crate) async fn write_checkpoints(&self) {
        let _checkpointing = self.checkpointing.lock().await;
        let (replicas, dirs) = (self.all(), self.host.dirs.clone());
        let written = blocking(move || {
            dirs.write_checkpoints(replicas.iter().filter_map(|it| it.checkpoint()))
        });
        if let Err(error) = written.await {
            tracing::error!("Cannot write the checkpoint files: {error}");
        }
        if !self.host.dirs.has_online()
            || self.host.dirs.has_offline() && self.all().iter().any(|replica| replica.is_lost())
        {
            self.host.dir_failed.notify_one();
        }
    }
}

fn checkpoint_interval(config: &BrokerConfig) -> Duration {
    config
        .replica_high_watermark_checkpoint_interval
        .min(config.log_flush_offset_checkpoint_interval)
}

async fn every<Job: Future<Output = ()>>(
    replicas: &Replicas,
    period: impl Fn(&BrokerConfig) -> Duration,
    job: impl Fn() -> Job,
) {
    loop {
        sleep(period(&replicas.config()).max(SHORTEST_PERIOD)).await;
        job().await;
    }
}
