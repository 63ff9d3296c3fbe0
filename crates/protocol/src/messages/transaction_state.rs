//! The keys and values of `__transaction_state`.

use super::declare::*;

stored! {
    TransactionLogKey [0];
    TransactionLogValue [0..=1], flexible from 1;
}

structures! {
    struct TransactionLogKey {
        transactional_id: StrBytes,
    }
    struct TransactionLogValue {
        producer_id: i64,
        producer_epoch: i16,
        transaction_timeout_ms: i32,
        transaction_status: i8,
        transaction_partitions: Option<Vec<TransactionTopic>>,
        transaction_last_update_timestamp_ms: i64,
        transaction_start_timestamp_ms: i64,
        previous_producer_id: i64 [1.., tag 0] = -1,
        next_producer_id: i64 [1.., tag 1] = -1,
        client_transaction_version: i16 [1.., tag 2],
    }
    struct TransactionTopic {
        topic: StrBytes,
        partition_ids: Vec<i32>,
    }
}
