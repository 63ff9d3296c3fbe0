//! Holds clients to their quotas of bytes, request time, partitions and new connections.
//!
//! What a client uses is a debt, which is paid off at the rate of its quota. It may owe one
//! window's worth. Beyond that it is throttled until the excess is paid.

mod connections;
mod debts;
mod request;

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use klamm_config::BrokerConfig;
use klamm_metadata::{ClusterImage, EntityName, QuotaEntity, QuotaKind, Quotas};
use parking_lot::Mutex;
use tokio::time::Instant;

pub use self::connections::{ConnectionRates, ConnectionsTo};
use self::debts::Debts;
pub use self::request::{QuotaEdit, QuotaFilter, entity_from_wire, entity_to_wire, unknown_host};
use crate::Principal;

/// The most that a reply's `throttle_time_ms` can say.
const LONGEST_THROTTLE: Duration = Duration::from_millis(i32::MAX as u64);

/// A quota, and the account of the clients that share it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quota {
    kind: QuotaKind,
    /// Bytes, partitions, or seconds of a thread.
    per_second: f64,
    /// A keyed hash, so that a long client id takes no room.
    account: u64,
}

/// One client's quotas of the kinds in [`QuotaKind::PER_REQUEST`].
#[derive(Clone, Copy, Default)]
pub struct Allowance([Option<Quota>; QuotaKind::PER_REQUEST.len()]);

impl Allowance {
    pub fn get(&self, kind: QuotaKind) -> Option<Quota> {
        *self.0.get(kind as usize)?
    }
}

/// What the clients of one broker have used.
pub struct Meters {
    /// How long a client may save up bytes and request time for.
    burst_window: Duration,
    /// How long a client may save up partitions for.
    mutation_burst_window: Duration,
    /// `quota.window.size.seconds`, which is the longest throttle for request time.
    sample: Duration,
    hasher: RandomState,
    debts: Mutex<Debts<u64>>,
}

impl Meters {
    pub fn new(config: &BrokerConfig) -> Self {
        let mutation_samples = config.controller_quota_window_num as u32;
        Self {
            burst_window: burst_window(config),
            mutation_burst_window: config
                .controller_quota_window_size
                .saturating_mul(mutation_samples),
            sample: config.quota_window_size,
            hasher: RandomState::new(),
            debts: Mutex::default(),
        }
    }

    pub fn allowance(&self, image: &ClusterImage, user: &Principal, client_id: &str) -> Allowance {
        if !image.has_per_request_quotas() {
            return Allowance::default();
        }
        let stored = |entity: &QuotaEntity| image.quotas().get(entity).copied();
        Allowance(self.resolve(QuotaKind::PER_REQUEST, stored, user.name(), client_id))
    }

    /// A client's `controller_mutation_rate`.
    pub fn mutation_quota(
        &self,
        image: &ClusterImage,
        user: &Principal,
        client_id: &str,
    ) -> Option<Quota> {
        let stored = |entity: &QuotaEntity| image.quotas().get(entity).copied();
        let [quota] = self.resolve([QuotaKind::ControllerMutation], stored, user.name(), client_id);
        quota
    }

    fn resolve<const N: usize>(
        &self,
        kinds: [QuotaKind; N],
        stored: impl Fn(&QuotaEntity) -> Option<Quotas>,
        user: &str,
        client_id: &str,
    ) -> [Option<Quota>; N] {
        let found = by_precedence(user, client_id).map(|entity| Some((stored(&entity)?, entity)));
        kinds.map(|kind| {
            let mut candidates = found.iter().flatten();
            let (value, entity) =
                candidates.find_map(|(quotas, entity)| Some((quotas.get(kind)?, entity)))?;
            let sharers = match entity {
                QuotaEntity::User(_) => (Some(user), None),
                QuotaEntity::Client(_) => (None, Some(client_id)),
                QuotaEntity::UserAndClient(..) => (Some(user), Some(client_id)),
                QuotaEntity::Ip(_) => unreachable!("a request comes under no quota of an address"),
            };
            let per_second = if kind == QuotaKind::Request { value / 100.0 } else { value };
            Some(Quota { kind, per_second, account: self.hasher.hash_one((kind, sharers)) })
        })
    }

    /// What a client that has saved up may use at once.
    pub fn burst(&self, quota: Quota) -> f64 {
        let window = match quota.kind {
            QuotaKind::ControllerMutation => self.mutation_burst_window,
            _ => self.burst_window,
        };
        quota.per_second * window.as_secs_f64()
    }

    /// Adds to a client's debt, and returns how long it has to wait.
    pub fn charge(&self, quota: Quota, amount: f64, now: Instant) -> Duration {
        let mut debts = self.debts.lock();
        let debt = debts.get(&quota.account, now) + amount;
        debts.set(quota.account, debt, quota.per_second, now);
        self.throttle(quota, debt)
    }

    /// Adds any amount to the debt of a client that is within its quota. For one that is over it
    /// already, nothing is added, and the error is how long it has to wait.
    pub fn try_charge(&self, quota: Quota, amount: f64, now: Instant) -> Result<(), Duration> {
        let mut debts = self.debts.lock();
        let debt = debts.get(&quota.account, now);
        let throttle = self.throttle(quota, debt);
        let added = if throttle.is_zero() { amount } else { 0.0 };
        // Also after a refusal, so that the debt is paid off at the rate of a changed quota.
        debts.set(quota.account, debt + added, quota.per_second, now);
        if throttle.is_zero() { Ok(()) } else { Err(throttle) }
    }

    fn throttle(&self, quota: Quota, debt: f64) -> Duration {
        // No wait pays off a debt at a rate of 0, so that client is told to ask again soon.
        let is_brief = quota.kind == QuotaKind::Request || quota.per_second == 0.0;
        let longest = if is_brief { self.sample } else { LONGEST_THROTTLE };
        time_to_pay(debt - self.burst(quota), quota.per_second, longest)
    }
}

/// Kafka measures a rate over all of its samples but the one that is being filled.
fn burst_window(config: &BrokerConfig) -> Duration {
    let samples = (config.quota_window_num as u32).saturating_sub(1).max(1);
    config.quota_window_size.saturating_mul(samples)
}

fn time_to_pay(excess: f64, per_second: f64, longest: Duration) -> Duration {
    if excess <= 0.0 {
        return Duration::ZERO;
    }
    Duration::try_from_secs_f64(excess / per_second).unwrap_or(longest).min(longest)
}

/// The entities whose quotas a client may come under, the one that wins first.
fn by_precedence(user: &str, client_id: &str) -> [QuotaEntity; 8] {
    use EntityName::{Default, Given};
    use QuotaEntity::{Client, User, UserAndClient};
    let (user, client) = (Given(user.into()), Given(client_id.into()));
    [
        UserAndClient(user.clone(), client.clone()),
        UserAndClient(user.clone(), Default),
        User(user),
        UserAndClient(Default, client.clone()),
        UserAndClient(Default, Default),
        User(Default),
        Client(client),
        Client(Default),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quota(meters: &Meters, kind: QuotaKind, stored: &QuotaEntity, client: [&str; 2]) -> Quota {
        let quotas = Quotas::parse(stored, &[(kind.key().into(), "1000".into())].into());
        let find = |entity: &QuotaEntity| (entity == stored).then_some(quotas);
        let [quota, other] = meters.resolve([kind, QuotaKind::Fetch], find, client[0], client[1]);
        assert_eq!(other, None);
        quota.unwrap()
    }

    fn producing(meters: &Meters, stored: &QuotaEntity, user: &str, client: &str) -> Quota {
        quota(meters, QuotaKind::Produce, stored, [user, client])
    }

    #[test]
    fn a_client_that_waits_as_told_averages_its_quota() {
        let meters = Meters::new(&BrokerConfig::default());
        let quota = producing(&meters, &QuotaEntity::User(EntityName::Default), "ann", "a");
        let (start, mut sent) = (Instant::now(), 0.0);
        let mut now = start;
        while now - start < Duration::from_secs(100) {
            now += meters.charge(quota, 300.0, now);
            sent += 300.0;
        }
        assert!((110_000.0..=110_300.0).contains(&sent), "{sent} in 100 s and one window");
    }

    #[test]
    fn a_quota_is_shared_along_the_parts_of_its_entity() {
        let meters = Meters::new(&BrokerConfig::default());
        let shares = |stored: &QuotaEntity, user, client| {
            producing(&meters, stored, "ann", "a") == producing(&meters, stored, user, client)
        };
        let each = || EntityName::Default;
        let (user, client) = (QuotaEntity::User(each()), QuotaEntity::Client(each()));
        let both = QuotaEntity::UserAndClient(each(), each());
        assert!(shares(&user, "ann", "b") && !shares(&user, "bob", "a"));
        assert!(shares(&client, "bob", "a") && !shares(&client, "ann", "b"));
        assert!(!shares(&both, "bob", "a") && !shares(&both, "ann", "b"));
    }

    #[test]
    fn a_strict_quota_allows_one_overdraft_and_then_nothing_until_that_is_paid() {
        let (meters, now) = (Meters::new(&BrokerConfig::default()), Instant::now());
        let stored = QuotaEntity::User(EntityName::Default);
        let quota = quota(&meters, QuotaKind::ControllerMutation, &stored, ["ann", "a"]);
        assert_eq!(meters.try_charge(quota, 11_000.0, now), Ok(()));
        assert_eq!(meters.try_charge(quota, 5000.0, now), Ok(()));
        let throttle = Duration::from_secs(5);
        assert_eq!(meters.try_charge(quota, 1.0, now), Err(throttle));
        assert_eq!(meters.try_charge(quota, 1.0, now), Err(throttle));
        assert_eq!(meters.try_charge(quota, 1.0, now + throttle), Ok(()));
    }
}
