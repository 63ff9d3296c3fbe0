//! What a coordinator's logic provides to the runtime.

use std::hash::Hash;

use klamm_protocol::records::TxnOutcome;
use klamm_protocol::{Offset, ProducerId};

use crate::Effects;
use crate::record::StateRecord;

/// The [`Effects`] of a decision of the state machine `M`.
pub type EffectsOf<'a, M> = Effects<'a, <M as StateMachine>::Record, <M as StateMachine>::Timer>;

/// The state held in one partition. None of its methods does I/O or reads a clock.
pub trait StateMachine: Sized + Send + 'static {
    type Record: StateRecord + Send;

    /// Names a deadline. Scheduling a timer replaces the one that equals it.
    type Timer: Clone + Eq + Hash + Send;

    /// Takes in a record that is in the log, whether it was just appended or is being replayed.
    fn apply(&mut self, record: Self::Record, origin: Origin);

    /// Takes in the marker that ends a producer's transaction in this partition.
    fn apply_marker(&mut self, _producer: ProducerId, _outcome: TxnOutcome) {}

    /// The first decision, made once the whole log has been replayed.
    fn loaded(&mut self, effects: &mut EffectsOf<Self>);

    /// Decides what a deadline means. If the log refuses the records, the timer fires again soon.
    fn timer_fired(&mut self, timer: Self::Timer, effects: &mut EffectsOf<Self>);

    /// Learns that the log refused these records of the last decision, so they were not applied.
    fn refused(&mut self, _records: Vec<Self::Record>, _effects: &mut EffectsOf<Self>) {}
}

/// Where a record is in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub offset: Offset,
    /// The producer whose transaction the record belongs to.
    pub transaction: Option<ProducerId>,
}
