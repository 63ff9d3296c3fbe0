//! Charges the partitions that a request creates or deletes to `controller_mutation_rate` (KIP-599).
//!
//! Each topic is charged after it has passed its checks and before it is changed, so a topic that
//! is refused for another reason costs nothing. A request that only validates is not charged.

use klamm_protocol::{ApiError, ErrorCode};
use klamm_security::quota::Quota;
use tokio::time::Instant;

use super::Context;

/// What happens to a client that is over its quota.
#[derive(Clone, Copy)]
pub(super) enum Enforcement {
    /// Its topics are refused with THROTTLING_QUOTA_EXCEEDED.
    Strict,
    /// Its version of the request lacks that error. Its topics are changed, and it is throttled.
    Permissive,
}

impl Enforcement {
    pub(super) fn strict_since(first_version: i16, version: i16) -> Self {
        if version >= first_version { Self::Strict } else { Self::Permissive }
    }
}

/// A client's quota, for the length of one request.
pub(super) struct MutationQuota<'a> {
    context: &'a Context<'a>,
    quota: Option<Quota>,
    enforcement: Enforcement,
    throttled_until: Option<Instant>,
}

impl<'a> MutationQuota<'a> {
    pub(super) fn of(context: &'a Context<'a>, enforcement: Enforcement) -> Self {
        let Context { services, client, client_id, .. } = context;
        let image = services.cluster.image();
        let quota = services.meters.mutation_quota(&image, client.principal(), client_id);
        Self { context, quota, enforcement, throttled_until: None }
    }

    pub(super) fn is_limited(&self) -> bool {
        self.quota.is_some()
    }

    /// Charges for one topic, or refuses it.
    pub(super) fn charge(&mut self, partitions: usize) -> Result<(), ApiError> {
        let Some(quota) = self.quota else { return Ok(()) };
        let (meters, now) = (&self.context.services.meters, Instant::now());
        match self.enforcement {
            Enforcement::Permissive => {
                self.throttled_until = Some(now + meters.charge(quota, partitions as f64, now));
                Ok(())
            }
            Enforcement::Strict => {
                meters.try_charge(quota, partitions as f64, now).map_err(|throttle| {
                    self.throttled_until = Some(now + throttle);
                    let message = "The throttling quota has been exceeded.";
                    ApiError::new(ErrorCode::ThrottlingQuotaExceeded, message)
                })
            }
        }
    }

    /// Charges for each topic, given the partitions that it changes or why it is invalid. Leaves in
    /// `topics` those that may be changed, and returns the others with their errors.
    pub(super) fn charge_each<T>(
        &mut self,
        topics: &mut Vec<T>,
        partitions: impl IntoIterator<Item = Result<usize, ApiError>>,
    ) -> Vec<(T, ApiError)> {
        let mut refusals = Vec::new();
        for (topic, partitions) in std::mem::take(topics).into_iter().zip(partitions) {
            match partitions.and_then(|partitions| self.charge(partitions)) {
                Ok(()) => topics.push(topic),
                Err(error) => refusals.push((topic, error)),
            }
        }
        refusals
    }

    /// Throttles the client for the time that is left, and returns the reply's `throttle_time_ms`.
    pub(super) fn throttle(self) -> i32 {
        let now = Instant::now();
        self.throttled_until.map_or(0, |end| self.context.mute_for(end - now, now))
    }
}
