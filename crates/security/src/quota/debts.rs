//! What the clients of each account have used and not yet paid off.

use std::collections::HashMap;
use std::hash::Hash;

use tokio::time::Instant;

/// Paid debts are not looked for while there are fewer accounts than this.
const FEW_ACCOUNTS: usize = 1024;

pub(super) struct Debts<Account> {
    by_account: HashMap<Account, Debt>,
    /// How many accounts there may be before those that are paid off are dropped.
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

impl<Account> Default for Debts<Account> {
    fn default() -> Self {
        Self { by_account: HashMap::new(), sweep_at: FEW_ACCOUNTS }
    }
}

impl<Account: Hash + Eq> Debts<Account> {
    pub(super) fn get(&self, account: &Account, now: Instant) -> f64 {
        self.by_account.get(account).map_or(0.0, |debt| debt.at(now))
    }

    /// From `now`, the account owes `amount`, and pays off `per_second`.
    pub(super) fn set(&mut self, account: Account, amount: f64, per_second: f64, now: Instant) {
        if self.by_account.len() >= self.sweep_at {
            self.by_account.retain(|_, debt| debt.at(now) > 0.0);
            self.sweep_at = (2 * self.by_account.len()).max(FEW_ACCOUNTS);
        }
        self.by_account.insert(account, Debt { amount, as_of: now, per_second });
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn accounts_that_are_paid_off_are_forgotten() {
        let (mut debts, start) = (Debts::default(), Instant::now());
        for second in 0..5000 {
            debts.set(second, 10.0, 1000.0, start + Duration::from_secs(second));
        }
        assert!(debts.by_account.len() <= FEW_ACCOUNTS);
    }
}
