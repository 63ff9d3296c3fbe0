//! The controller's broker writes the event log of brokers and partitions.

use std::sync::Arc;
use std::time::Duration;

use klamm_controller::Events;
use klamm_metadata::ClusterImage;
use klamm_metadata::history::Series;
use klamm_node::Node;
use tokio::time::{Instant, timeout_at};

/// A failover is written in many steps. What happens within this time is told together.
const GATHERING: Duration = Duration::from_millis(500);

/// `told` is the last image whose changes some broker has told. While there is no controller it
/// stays, so the next one tells what became of the last.
pub(crate) async fn run(node: Arc<Node>, mut told: Arc<ClusterImage>) {
    let mut images = node.cluster.watch();
    images.mark_changed();
    let (mut events, mut due) = (Events::default(), None);
    loop {
        let changed = images.changed();
        let is_due = match due {
            Some(due) => timeout_at(due, changed).await.is_err() || Instant::now() >= due,
            None => changed.await.map(|()| false).expect("the node keeps the mirror's state"),
        };
        let image = images.borrow_and_update().clone();
        if image.controller() == Some(node.id) {
            events.add(&told, &image);
        }
        if image.controller().is_some() {
            told = image;
        }
        if is_due {
            due = None;
            for entry in std::mem::take(&mut events).into_entries() {
                node.recorder.record(Series::Cluster, entry);
            }
        } else if !events.is_empty() {
            due.get_or_insert(Instant::now() + GATHERING);
        }
    }
}
