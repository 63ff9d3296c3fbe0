//! Holds clients to their quotas of bytes and of request time.
//!
//! What a client uses is a debt, which is paid off at the rate of its quota. It may owe one
//! window's worth. Beyond that it is throttled until the excess is paid.

mod request;

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use klamm_config::BrokerConfig;
use klamm_metadata::{ClusterImage, EntityName, QuotaEntity, QuotaKind, Quotas};
use parking_lot::Mutex;
use tokio::time::Instant;

pub use self::request::{QuotaEdit, QuotaFilter, entity_from_wire, entity_to_wire};
use crate::Principal;

/// The most that a reply's `throttle_time_ms` can say.
const LONGEST_THROTTLE: Duration = Duration::from_millis(i32::MAX as u64);

/// A quota, and the account of the clients that share it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quota {
    kind: QuotaKind,
    /// Bytes, or seconds of a thread.
    per_second: f64,
    /// A keyed hash, so that a long client id takes no room.
    account: u64,
}

/// The quotas that apply to one client.
#[derive(Clone, Copy, Default)]
pub struct Allowance([Option<Quota>; 3]);

impl Allowance {
    pub fn get(&self, kind: QuotaKind) -> Option<Quota> {
        self.0[kind as usize]
    }
}

/// What the clients of one broker have used.
pub struct Meters {
    /// How long a client may save up for.
    window: Duration,
    /// One of Kafka's samples, which is the longest throttle for request time.
    sample: Duration,
    hasher: RandomState,
    accounts: Mutex<Accounts>,
}

#[derive(Default)]
struct Accounts {
    debts: HashMap<u64, Debt>,
    /// How many there may be before those that are paid off are dropped.
    sweep_at: usize,
}

struct Debt {
    amount: f64,
    as_of: Instant,
    per_second: f64,
}

impl Debt {
    fn at(&self, now: Instant) -> f64 {
        (self.amount - (now - self.as_of).as_secs_f64() * self.per_second).max(0.0)
    }
}

impl Meters {
    pub fn new(config: &BrokerConfig) -> Self {
        let sample = config.quota_window_size;
        let window =
            sample.saturating_mul((config.quota_window_num as u32).saturating_sub(1).max(1));
        Self { window, sample, hasher: RandomState::new(), accounts: Mutex::default() }
    }

    pub fn allowance(&self, image: &ClusterImage, user: &Principal, client_id: &str) -> Allowance {
        let quotas = image.quotas();
        if quotas.is_empty() {
            return Allowance::default();
        }
        self.resolve(|entity| quotas.get(entity).copied(), user.name(), client_id)
    }

    fn resolve(
        &self,
        stored: impl Fn(&QuotaEntity) -> Option<Quotas>,
        user: &str,
        client_id: &str,
    ) -> Allowance {
        let found = by_precedence(user, client_id).map(|entity| Some((stored(&entity)?, entity)));
        Allowance(QuotaKind::ALL.map(|kind| {
            let mut candidates = found.iter().flatten();
            let (value, entity) =
                candidates.find_map(|(it, entity)| Some((it.get(kind)?, entity)))?;
            let sharers = match entity {
                QuotaEntity::User(_) => (Some(user), None),
                QuotaEntity::Client(_) => (None, Some(client_id)),
                QuotaEntity::UserAndClient(..) => (Some(user), Some(client_id)),
            };
            let per_second = if kind == QuotaKind::Request { value / 100.0 } else { value };
            Some(Quota { kind, per_second, account: self.hasher.hash_one((kind, sharers)) })
        }))
    }

    /// What a client that has saved up may use at once.
    pub fn burst(&self, quota: Quota) -> f64 {
        quota.per_second * self.window.as_secs_f64()
    }

    /// Adds to a client's debt, and returns how long it has to wait.
    pub fn charge(&self, quota: Quota, amount: f64, now: Instant) -> Duration {
        let Quota { kind, per_second, account } = quota;
        let mut accounts = self.accounts.lock();
        if accounts.debts.len() >= accounts.sweep_at {
            accounts.debts.retain(|_, debt| debt.at(now) > 0.0);
            accounts.sweep_at = (2 * accounts.debts.len()).max(1024);
        }
        let amount = amount + accounts.debts.get(&account).map_or(0.0, |debt| debt.at(now));
        accounts.debts.insert(account, Debt { amount, as_of: now, per_second });
        let longest = if kind == QuotaKind::Request { self.sample } else { LONGEST_THROTTLE };
        let seconds = (amount - self.burst(quota)).max(0.0) / per_second;
        Duration::try_from_secs_f64(seconds).unwrap_or(longest).min(longest)
    }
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

    fn producing(meters: &Meters, stored: &QuotaEntity, user: &str, client: &str) -> Quota {
        let quotas = Quotas::parse(&[("producer_byte_rate".into(), "1000".into())].into());
        let allowance = meters.resolve(|it| (it == stored).then_some(quotas), user, client);
        assert_eq!(allowance.get(QuotaKind::Fetch), None);
        allowance.get(QuotaKind::Produce).unwrap()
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
    fn accounts_that_are_paid_off_are_forgotten() {
        let meters = Meters::new(&BrokerConfig::default());
        let (stored, start) = (QuotaEntity::Client(EntityName::Default), Instant::now());
        for second in 0..5000 {
            let quota = producing(&meters, &stored, "ann", &second.to_string());
            meters.charge(quota, 10.0, start + Duration::from_secs(second));
        }
        assert!(meters.accounts.lock().debts.len() <= 1024);
    }
}
