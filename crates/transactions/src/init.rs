//! InitProducerId: gives a transactional id's producer an epoch that fences all before it.

use std::collections::BTreeSet;
use std::time::Duration;

use klamm_protocol::records::TxnProtocol;
use klamm_protocol::{ErrorCode, ProducerId, Timestamp};

use crate::record::Record;
use crate::shard::{Effects, Obstacle, Shard};
use crate::transaction::{Producer, State, Transaction};

impl Shard {
    /// A new producer has no `claim`. One that recovers from an error claims to be the id's current
    /// producer, and gets a new epoch only if it still is (KIP-360).
    pub(crate) fn init(
        &self,
        id: &str,
        timeout: Duration,
        claim: Option<Producer>,
        unused_id: Option<ProducerId>,
        effects: &mut Effects,
    ) -> Result<Producer, Obstacle> {
        let next = self.find(id)?.map(|transaction| next_epoch(id, transaction, claim, effects));
        let producer = match next.transpose()? {
            Some(producer) if producer.is_usable() => producer,
            _ => Producer::first(unused_id.ok_or(Obstacle::NeedsProducerId)?),
        };
        let transaction = Transaction {
            producer,
            before_bump: claim,
            previous_id: None,
            next_id: None,
            protocol: TxnProtocol::Classic,
            timeout,
            state: State::Empty,
            partitions: BTreeSet::new(),
            started: Timestamp::NONE,
            updated: effects.now(),
        };
        effects.write(Record(id.into(), Some(transaction)));
        self.check_expiry_later(effects);
        Ok(producer)
    }
}

/// What a known id's producer becomes. An open transaction is aborted first.
fn next_epoch(
    id: &str,
    transaction: &Transaction,
    claim: Option<Producer>,
    effects: &mut Effects,
) -> Result<Producer, Obstacle> {
    let is_open = transaction.state == State::Ongoing;
    if claim.is_some_and(|claim| claim != transaction.producer) {
        // With a transaction open, the client has heard of the bump: this is a stray, not a retry.
        let is_retry = claim == transaction.before_bump && !is_open;
        return if is_retry {
            Ok(transaction.producer)
        } else {
            Err(ErrorCode::ProducerFenced.into())
        };
    }
    if is_open {
        effects.write(Record(id.into(), Some(transaction.fenced(claim, effects.now()))));
        return Err(Obstacle::MarkersPending);
    }
    Ok(transaction.producer.bumped())
}
