//! Several decisions in a row, with nothing between them.

use klamm_protocol::ErrorCode;

use crate::active::Active;
use crate::state_log::for_client;
use crate::{EffectsOf, StateMachine};

/// A locked shard, in which each decision sees the records of those before it. Each has a batch of
/// its own, so the log may keep only the first few.
pub struct Steps<'a, M: StateMachine>(pub(crate) &'a mut Active<M>);

impl<M: StateMachine> Steps<'_, M> {
    pub fn machine(&self) -> &M {
        self.0.machine()
    }

    /// Fails if the decision does, or the log refuses its records.
    pub fn decide<T, E: From<ErrorCode>>(
        &mut self,
        decision: impl FnOnce(&mut M, &mut EffectsOf<M>) -> Result<T, E>,
    ) -> Result<T, E> {
        let (value, written) = self.0.decide(decision);
        written.map_err(for_client)?;
        value
    }

    /// Makes the decision that answers or keeps a parked request, which hears of any refusal.
    pub fn finish(&mut self, decision: impl FnOnce(&mut M, &mut EffectsOf<M>)) {
        let ((), _) = self.0.decide(decision);
    }
}
