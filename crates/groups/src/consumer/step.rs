//! A request makes several decisions in a row. Each sees the records of the one before.

use klamm_protocol::ApiError;

use super::ConsumerGroup;
use crate::effects::Effects;
use crate::shard::Steps;

/// Makes one of a request's decisions about a consumer group.
pub(super) fn step<T>(
    steps: &mut Steps,
    group_id: &str,
    decision: impl FnOnce(&mut ConsumerGroup, &mut Effects) -> Result<T, ApiError>,
) -> Result<T, ApiError> {
    steps.decide(|shard, effects| decision(shard.consumer_group(group_id)?, effects))
}
