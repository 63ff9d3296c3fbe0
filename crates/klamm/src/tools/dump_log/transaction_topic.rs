//! `--transaction-log-decoder`. A tagged field is left out while it has its default.

use klamm_protocol::messages::transaction_state::{TransactionLogKey, TransactionLogValue};

use super::stored::{Decoded, Undecodable, Versioned};
use crate::tools::json::Object;

/// By their numbers in the log.
const STATES: [&str; 8] = [
    "Empty",
    "Ongoing",
    "PrepareCommit",
    "PrepareAbort",
    "CompleteCommit",
    "CompleteAbort",
    "Dead",
    "PrepareEpochFence",
];

pub(super) fn decode(
    key: Versioned<'_>,
    value: Option<Versioned<'_>>,
) -> Result<Decoded, Undecodable> {
    let key: TransactionLogKey =
        if key.version == 0 { key.read()? } else { return Err(Undecodable::UnknownType) };
    let value = value.map(Versioned::read).transpose()?;
    Ok((Object::default().with("transactionalId", &*key.transactional_id), value.map(fields)))
}

fn fields(value: TransactionLogValue) -> Object {
    let status = value.transaction_status;
    let state = usize::try_from(status).ok().and_then(|status| STATES.get(status));
    let object = Object::default()
        .with("producerId", value.producer_id)
        .with_if(value.previous_producer_id != -1, "previousProducerId", value.previous_producer_id)
        .with_if(value.next_producer_id != -1, "nextProducerId", value.next_producer_id)
        .with("producerEpoch", value.producer_epoch)
        .with("transactionTimeoutMs", value.transaction_timeout_ms)
        .with("transactionStatus", state.map_or(status.to_string(), ToString::to_string));
    let object = match value.transaction_partitions {
        None => object.nested("transactionPartitions", "null"),
        Some(topics) => object.with_all(
            "transactionPartitions",
            topics.into_iter().map(|it| {
                Object::default().with("topic", &*it.topic).with("partitionIds", it.partition_ids)
            }),
        ),
    };
    let version = value.client_transaction_version;
    object
        .with("transactionLastUpdateTimestampMs", value.transaction_last_update_timestamp_ms)
        .with("transactionStartTimestampMs", value.transaction_start_timestamp_ms)
        .with_if(version != 0, "clientTransactionVersion", version)
}
