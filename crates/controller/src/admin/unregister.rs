//! Forgets a broker that has been emptied and stopped.

use klamm_metadata::{Change, ClusterImage};
use klamm_protocol::{ApiError, BrokerId};

use super::{Admin, DEFAULT_TIMEOUT, deadline};
use crate::proposal::unknown_broker;

impl Admin {
    /// If the broker starts again, it is a new one, and sets aside any logs that it still has.
    pub async fn unregister(&self, id: BrokerId) -> Result<(), ApiError> {
        let deadline = deadline(DEFAULT_TIMEOUT);
        let image = self.sync_by(deadline).await?;
        check(&image, id)?;
        // These go first, so that an attempt that fails halfway can be repeated.
        let notes = Change::forget_logs(&image, id);
        tokio::time::timeout_at(deadline, self.cluster.commit(&notes))
            .await
            .map_err(|_| super::timed_out())??;
        let prepare = |image: &ClusterImage, (): &(), last_try: Option<()>| {
            if last_try.is_some() && !image.knows_broker(id) {
                return Ok((None, ()));
            }
            check(image, id)?;
            Ok((Some(Change::forget_broker(image, id)), ()))
        };
        self.write_each(&[()], deadline, prepare).await.remove(0)
    }
}

fn check(image: &ClusterImage, id: BrokerId) -> Result<(), ApiError> {
    let partitions = image.topics().flat_map(|topic| &topic.partitions);
    let held = partitions.filter(|partition| partition.replicas.contains(&id)).count();
    if held > 0 {
        let message =
            format!("Broker {id} has {held} replicas. Move them with: klamm drain --broker {id}");
        Err(ApiError::invalid_request(message))
    } else if image.broker(id).is_some() {
        Err(ApiError::invalid_request(format!("Broker {id} is running. Stop it first.")))
    } else if !image.knows_broker(id) {
        Err(unknown_broker(id))
    } else {
        Ok(())
    }
}
