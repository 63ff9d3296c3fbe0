//! What time does: aborts transactions that outlast their timeout, and forgets unused ids.

use crate::record::Record;
use crate::shard::{Effects, Shard, Timer};
use crate::transaction::State;

impl Shard {
    pub(crate) fn check_timeouts_later(&self, effects: &mut Effects) {
        effects.schedule_if_absent(Timer::AbortTimedOut, self.settings.timeout_check_interval);
    }

    pub(crate) fn check_expiry_later(&self, effects: &mut Effects) {
        effects.schedule_if_absent(Timer::ForgetUnused, self.settings.expiration_check_interval);
    }

    pub(crate) fn abort_timed_out(&self, effects: &mut Effects) {
        let now = effects.now();
        effects.allow_split();
        for (id, open) in self.transactions.iter().filter(|(_, it)| it.state == State::Ongoing) {
            if now.since(open.started) > open.timeout {
                tracing::info!("Aborting the transaction of {id:?}, open over {:?}", open.timeout);
                // No other producer has taken its place.
                effects.write(Record(id.clone(), Some(open.fenced(Some(open.producer), now))));
            } else {
                self.check_timeouts_later(effects);
            }
        }
    }

    pub(crate) fn forget_unused(&self, effects: &mut Effects) {
        effects.allow_split();
        for (id, transaction) in &self.transactions {
            let is_idle = matches!(transaction.state, State::Empty | State::Complete(_));
            if is_idle && effects.now().since(transaction.updated) >= self.settings.id_expiration {
                effects.write(Record(id.clone(), None));
            } else {
                self.check_expiry_later(effects);
            }
        }
    }
}
