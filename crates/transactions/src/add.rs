//! AddPartitionsToTxn: opens a transaction, and notes each partition that will need its marker.

use klamm_protocol::records::TxnProtocol;
use klamm_protocol::{ErrorCode, TopicPartition};

use crate::Outcomes;
use crate::record::Record;
use crate::shard::{Effects, Obstacle, Shard};
use crate::transaction::{Producer, State, Transaction};

impl Shard {
    pub(crate) fn add(
        &self,
        id: &str,
        producer: Producer,
        protocol: TxnProtocol,
        partitions: &[TopicPartition],
        effects: &mut Effects,
    ) -> Result<(), Obstacle> {
        let current = self.get(id)?;
        current.check(producer)?;
        let is_open = current.state == State::Ongoing;
        if is_open && partitions.iter().all(|partition| current.partitions.contains(partition)) {
            return Ok(());
        }
        let mut transaction = Transaction {
            protocol,
            state: State::Ongoing,
            previous_id: None,
            started: if is_open { current.started } else { effects.now() },
            updated: effects.now(),
            ..current.clone()
        };
        transaction.partitions.extend(partitions.iter().cloned());
        effects.write(Record(id.into(), Some(transaction)));
        self.check_timeouts_later(effects);
        Ok(())
    }

    /// Tells a partition's leader whether a classic producer has added it.
    pub(crate) fn verify(
        &self,
        id: &str,
        producer: Producer,
        partitions: &[TopicPartition],
    ) -> Result<Outcomes, Obstacle> {
        let transaction = self.get(id)?;
        transaction.check(producer)?;
        let verify = |partition| {
            let added = transaction.partitions.contains(partition);
            if added { Ok(()) } else { Err(ErrorCode::TransactionAbortable) }
        };
        Ok(partitions.iter().map(verify).collect())
    }
}
