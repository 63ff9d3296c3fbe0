//! Carries out the partitions' effects that take time: writes of the ISR, and flushes.

use std::panic::resume_unwind;
use std::sync::{Arc, Weak};
use std::time::Duration;

use klamm_blocking::blocking;
use klamm_log::FlushScope;
use klamm_metadata::{IsrChange, IsrOutcome, StateVersion};
use klamm_partition::{Event, IsrProposal, RoleId};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::disk::flush::{flush_for_waiters, flush_scheduled};
use crate::replica::{Job, Replica};
use crate::statistics::IsrChanges;

/// A refusal means that this broker's image is behind. This gives the image time to catch up.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_millis(100);

/// Runs each job as a task of its own. Those end with this one, and pass their panics on to it.
pub(crate) async fn run(
    mut jobs: mpsc::UnboundedReceiver<(Arc<Replica>, Job)>,
    isr_changes: Arc<IsrChanges>,
) {
    let mut running = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            Some(ended) = running.join_next() => {
                if let Err(Ok(panic)) = ended.map_err(|error| error.try_into_panic()) {
                    resume_unwind(panic);
                }
            }
            job = jobs.recv() => {
                let Some((replica, job)) = job else { return };
                start(&mut running, replica, job, &isr_changes);
            }
        }
    }
}

fn start(running: &mut JoinSet<()>, replica: Arc<Replica>, job: Job, changes: &Arc<IsrChanges>) {
    match job {
        Job::WriteIsr(role_id, proposal) => {
            running.spawn(write_isr(replica, role_id, proposal, changes.clone()))
        }
        Job::Flush => running.spawn(async move { flush_for_waiters(&replica).await }),
        Job::FlushLater(scope, delay) => {
            running.spawn(flush_later(Arc::downgrade(&replica), scope, delay))
        }
        Job::DropLog => running.spawn(async move {
            let log = replica.retire().await;
            blocking(move || drop(log)).await;
        }),
        Job::AwaitLog => running.spawn(async move {
            let _ = replica.with_log(|_| Ok(())).await;
            replica.directories().notify_changed();
        }),
    };
}

/// The timer does not keep a replica that is deleted meanwhile.
async fn flush_later(replica: Weak<Replica>, scope: FlushScope, delay: Duration) {
    sleep(delay).await;
    if let Some(replica) = replica.upgrade() {
        flush_scheduled(&replica, scope).await;
    }
}

/// A write that the store takes comes back through the image. Until then the ISR stays proposed.
async fn write_isr(
    replica: Arc<Replica>,
    role_id: RoleId,
    proposal: IsrProposal<StateVersion>,
    changes: Arc<IsrChanges>,
) {
    let IsrProposal { leader, leader_epoch, based_on, isr, joining, min_isr } = proposal;
    let (partition, topic_id) = (replica.name().clone(), replica.topic_id());
    let counter = if joining.is_empty() { &changes.shrinks } else { &changes.expansions };
    let change =
        IsrChange { partition, topic_id, leader_epoch, based_on, leader, isr, joining, min_isr };
    match replica.node().cluster.change_isr(change).await {
        IsrOutcome::Settled => counter.add(1),
        IsrOutcome::Refused => {
            sleep(PAUSE_AFTER_REFUSAL).await;
            replica.handle(Event::IsrRefused { role_id, based_on });
        }
    }
}
