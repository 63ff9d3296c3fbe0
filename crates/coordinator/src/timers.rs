//! A shard's deadlines.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use tokio::time::Instant;

/// A place in the queue. The number keeps equal deadlines apart, in the order they were set.
type Place = (Instant, u64);

/// Nearly every change is a heartbeat that postpones a deadline. That only notes the new one:
/// the timer keeps its place in the queue, and moves back when it reaches the front.
pub(crate) struct Timers<T> {
    deadlines: HashMap<T, Deadline>,
    queue: BTreeMap<Place, T>,
    places_given: u64,
}

struct Deadline {
    due: Instant,
    place: Place,
}

impl<T: Clone + Eq + Hash> Timers<T> {
    pub(crate) fn new() -> Self {
        Self { deadlines: HashMap::new(), queue: BTreeMap::new(), places_given: 0 }
    }

    pub(crate) fn schedule(&mut self, timer: T, due: Instant) {
        let entry = match self.deadlines.entry(timer) {
            Entry::Occupied(entry) if entry.get().place.0 <= due => {
                entry.into_mut().due = due;
                return;
            }
            Entry::Occupied(entry) => {
                self.queue.remove(&entry.get().place);
                Entry::Occupied(entry)
            }
            vacant => vacant,
        };
        self.places_given += 1;
        let place = (due, self.places_given);
        self.queue.insert(place, entry.key().clone());
        entry.insert_entry(Deadline { due, place });
    }

    pub(crate) fn schedule_if_absent(&mut self, timer: T, due: Instant) {
        if !self.deadlines.contains_key(&timer) {
            self.schedule(timer, due);
        }
    }

    /// Returns when the timer was due, if it was set.
    pub(crate) fn cancel(&mut self, timer: &T) -> Option<Instant> {
        let deadline = self.deadlines.remove(timer)?;
        self.queue.remove(&deadline.place);
        Some(deadline.due)
    }

    /// When to call `pop_due` next. No timer is due before then.
    pub(crate) fn next_wake(&self) -> Option<Instant> {
        self.queue.first_key_value().map(|(place, _)| place.0)
    }

    /// Takes the earliest timer that is due by `now`.
    pub(crate) fn pop_due(&mut self, now: Instant) -> Option<T> {
        loop {
            let (&(queued, _), timer) = self.queue.first_key_value()?;
            if queued > now {
                return None;
            }
            let timer = timer.clone();
            match self.cancel(&timer)? {
                due if due > queued => self.schedule(timer, due),
                _ => return Some(timer),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn timers_fire_in_order_at_their_latest_deadlines(
            steps in prop::collection::vec((0..4u8, 0..6u8, 0..50u64), 0..100),
        ) {
            let mut now = Instant::now();
            let mut timers = Timers::new();
            let mut model = BTreeMap::new();
            for (action, timer, millis) in steps {
                let then = now + Duration::from_millis(millis);
                match action {
                    0 => prop_assert_eq!(timers.cancel(&timer), model.remove(&timer)),
                    1 => now = then,
                    _ => {
                        timers.schedule(timer, then);
                        model.insert(timer, then);
                    }
                }
                while let Some(fired) = timers.pop_due(now) {
                    let earliest = model.values().min().copied();
                    let due = model.remove(&fired);
                    prop_assert!(due == earliest && due.is_some_and(|due| due <= now));
                }
                prop_assert!(model.values().all(|&due| due > now));
                prop_assert!(timers.next_wake() <= model.values().min().copied());
                prop_assert_eq!(timers.queue.len(), model.len());
            }
        }
    }
}
