//! Chooses the logs to compact, dirtiest first, and shares the cleaner's memory among them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use klamm_log::LogError;
use klamm_protocol::TopicId;
use tokio::time::{Instant, sleep_until};

use crate::throttle::Throttle;
use crate::upkeep::SHORTEST_PERIOD;
use crate::{Replica, ReplicaError, Replicas};

/// The logs in which compaction has met a damaged batch.
type Uncleanable = BTreeSet<(TopicId, i32)>;

/// Compacts logs, for as long as it is polled.
pub(crate) async fn run(replicas: &Replicas) {
    if !replicas.config().log_cleaner_enable {
        return;
    }
    let (throttle, mut uncleanable) = (Throttle::default(), Uncleanable::new());
    loop {
        let began = Instant::now();
        let has_worked = round(replicas, &throttle, &mut uncleanable).await;
        // A shorter back-off takes effect without waiting out a longer one.
        let mut images = replicas.applied.subscribe();
        let pause =
            || if has_worked { SHORTEST_PERIOD } else { replicas.config().log_cleaner_backoff };
        loop {
            tokio::select! {
                biased;
                () = sleep_until(began + pause().max(SHORTEST_PERIOD)) => break,
                Ok(()) = images.changed() => {}
            }
        }
    }
}

/// Makes a pass over each log that needs one. Says whether any succeeded.
async fn round(replicas: &Replicas, throttle: &Throttle, uncleanable: &mut Uncleanable) -> bool {
    let mut queue = candidates(replicas, uncleanable).await.into_iter();
    let (mut passes, mut has_worked) = (FuturesUnordered::new(), false);
    loop {
        let config = replicas.config();
        while passes.len() < config.log_cleaner_threads
            && let Some(replica) = queue.next()
        {
            let memory = config.log_cleaner_dedupe_buffer_size / config.log_cleaner_threads;
            let rng = replicas.host.cluster.rng();
            passes.push(async move { (replica.compact(memory, throttle, rng).await, replica) });
        }
        match passes.next().await {
            None => return has_worked,
            Some((Ok(()), _)) => has_worked = true,
            Some((Err(ReplicaError::Log(error)), replica)) => {
                give_up(&replica, &error, uncleanable)
            }
            Some((Err(_), _)) => {}
        }
    }
}

async fn candidates(replicas: &Replicas, uncleanable: &Uncleanable) -> Vec<Arc<Replica>> {
    let mut found = Vec::new();
    for replica in replicas.all().into_iter().filter(|it| !uncleanable.contains(&it.key())) {
        found.extend(replica.compaction_urgency().await.map(|urgency| (urgency, replica)));
        tokio::task::consume_budget().await;
    }
    found.sort_by_key(|(urgency, _)| Reverse(*urgency));
    found.into_iter().map(|(_, replica)| replica).collect()
}

fn give_up(replica: &Replica, error: &LogError, uncleanable: &mut Uncleanable) {
    let partition = replica.partition();
    if let LogError::Corrupt { .. } | LogError::OldFormat(_) = error {
        tracing::error!("{partition} is not compacted until the broker restarts: {error}");
        uncleanable.insert(replica.key());
    } else {
        tracing::warn!("Cannot compact {partition}: {error}");
    }
}
