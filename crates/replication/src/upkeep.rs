//! The periodic work on all replicas. There is one timer for each job, and none for a partition.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use klamm_blocking::blocking;
use klamm_config::BrokerConfig;
use klamm_log::{DirId, LogDirs};
use klamm_node::Node;
use klamm_partition::Event;
use tokio::task::consume_budget;
use tokio::time::sleep;

use crate::disk::checkpoints::Checkpoints;
use crate::disk::retention::{apply_retention, expire_producers};
use crate::disk::scrub;
use crate::fetch::service::FetchService;
use crate::index::ReplicaIndex;
use crate::replica::Replica;

/// However the settings read, no job runs more often than this.
const SHORTEST_PERIOD: Duration = Duration::from_millis(10);

pub(crate) struct Upkeep {
    pub(crate) node: Arc<Node>,
    pub(crate) index: Arc<ReplicaIndex>,
    pub(crate) dirs: Arc<LogDirs>,
    pub(crate) fetches: Arc<FetchService>,
    pub(crate) checkpoints: Arc<Checkpoints>,
}

impl Upkeep {
    /// Each directory has its own jobs, so that a slow one holds up no other.
    pub(crate) async fn run(self) {
        tokio::join!(
            self.check_readers(),
            self.close_idle_files(),
            join_all(self.dirs.ids().map(|dir| self.write_checkpoints(dir))),
            join_all(self.dirs.ids().map(|dir| scrub::run(&self.node, &self.index, dir))),
            join_all(self.dirs.ids().map(|dir| self.apply_retention(dir))),
            join_all(self.dirs.ids().map(|dir| self.expire_producers(dir))),
        );
    }

    async fn check_readers(&self) {
        loop {
            self.pause(|config| config.replica_lag_time_max / 2).await;
            self.index.all().iter().for_each(|replica| replica.handle(Event::LagCheckDue));
            self.fetches.expire_sessions();
        }
    }

    async fn write_checkpoints(&self, dir: DirId) {
        loop {
            self.pause(checkpoint_interval).await;
            // A failure is logged, and the next round tries again.
            let _ = self.checkpoints.write(dir, Vec::new()).await;
        }
    }

    async fn close_idle_files(&self) {
        loop {
            self.pause(checkpoint_interval).await;
            let dirs = self.dirs.clone();
            blocking(move || dirs.close_idle_files()).await;
        }
    }

    async fn apply_retention(&self, dir: DirId) {
        loop {
            self.pause(|config| config.log_retention_check_interval).await;
            for replica in self.replicas_in(dir) {
                apply_retention(&replica).await;
            }
        }
    }

    async fn expire_producers(&self, dir: DirId) {
        loop {
            self.pause(|config| config.producer_id_expiration_check_interval).await;
            for replica in self.replicas_in(dir) {
                expire_producers(&replica).await;
                consume_budget().await;
            }
        }
    }

    fn replicas_in(&self, dir: DirId) -> Vec<Arc<Replica>> {
        self.index.all().into_iter().filter(|replica| replica.dir() == dir).collect()
    }

    async fn pause(&self, period: impl Fn(&BrokerConfig) -> Duration) {
        let period = period(&self.node.config());
        sleep(period.max(SHORTEST_PERIOD)).await;
    }
}

fn checkpoint_interval(config: &BrokerConfig) -> Duration {
    let of_watermarks = config.replica_high_watermark_checkpoint_interval;
    of_watermarks.min(config.log_flush_offset_checkpoint_interval)
}
