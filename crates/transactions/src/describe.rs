//! DescribeTransactions and ListTransactions.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use kafka_protocol::protocol::StrBytes;
use klamm_coordinator::{Alphabet, Pattern};
use klamm_protocol::messages::describe_transactions_response::{self as described, TopicData};
use klamm_protocol::messages::list_transactions_response as listed;
use klamm_protocol::messages::{ListTransactionsRequest, ListTransactionsResponse};
use klamm_protocol::{ErrorCode, Timestamp};

use crate::shard::Shard;
use crate::transaction::{State, Transaction, by_topic};

/// States that Kafka names but never stores or lists.
const TRANSIENT_STATES: [&str; 2] = ["Dead", "PrepareEpochFence"];

impl Shard {
    pub(crate) fn describe(&self, id: &str) -> Result<described::TransactionState, ErrorCode> {
        let transaction = self.transactions.get(id).ok_or(ErrorCode::TransactionalIdNotFound)?;
        let topics = by_topic(&transaction.partitions).into_iter().map(|(topic, partitions)| {
            TopicData::default().with_topic(topic.into()).with_partitions(partitions)
        });
        Ok(described::TransactionState::default()
            .with_transaction_state(transaction.state.name().into())
            .with_transaction_timeout_ms(transaction.timeout.as_millis() as i32)
            .with_transaction_start_time_ms(transaction.started.0)
            .with_producer_id(transaction.producer.id.0.into())
            .with_producer_epoch(transaction.producer.epoch.0)
            .with_topics(topics.collect()))
    }

    pub(crate) fn list(&self, filter: &Filter, now: Timestamp) -> Vec<listed::TransactionState> {
        let accepted = self.transactions.iter().filter(|(_, it)| filter.accepts(it, now));
        let listed = accepted.map(|(id, transaction)| {
            listed::TransactionState::default()
                .with_transactional_id(StrBytes::from_string(id.to_string()).into())
                .with_producer_id(transaction.producer.id.0.into())
                .with_transaction_state(transaction.state.name().into())
        });
        listed.collect()
    }
}

/// The filters of a ListTransactions request. One that is empty accepts everything.
pub(crate) struct Filter {
    states: BTreeSet<StrBytes>,
    producer_ids: HashSet<i64>,
    older_than: Option<Duration>,
    pattern: Option<Pattern>,
}

impl Filter {
    /// It may take long.
    pub(crate) fn of(request: &ListTransactionsRequest) -> Result<Self, ErrorCode> {
        let pattern = request.transactional_id_pattern.as_deref().filter(|it| !it.is_empty());
        let pattern = pattern.map(|it| Pattern::compile(it, Alphabet::Unicode)).transpose();
        Ok(Self {
            states: request.state_filters.iter().cloned().collect(),
            producer_ids: request.producer_id_filters.iter().map(|id| id.0).collect(),
            older_than: request.duration_filter.try_into().ok().map(Duration::from_millis),
            pattern: pattern.map_err(|_| ErrorCode::InvalidRegularExpression)?,
        })
    }

    /// Checks all but the pattern, which may be too slow to try under a shard's lock.
    fn accepts(&self, transaction: &Transaction, now: Timestamp) -> bool {
        let state = StrBytes::from(transaction.state.name());
        (self.states.is_empty() || self.states.contains(&state))
            && (self.producer_ids.is_empty()
                || self.producer_ids.contains(&transaction.producer.id.0))
            && self.older_than.is_none_or(|age| now.since(transaction.started) > age)
    }

    /// The reply, from what the shards listed. It may take long.
    pub(crate) fn reply(
        self,
        mut listed: Vec<listed::TransactionState>,
    ) -> ListTransactionsResponse {
        if let Some(pattern) = &self.pattern {
            listed.retain(|transaction| pattern.matches(&transaction.transactional_id));
        }
        let known = [&State::ALL.map(State::name)[..], &TRANSIENT_STATES].concat();
        let unknown = self.states.into_iter().filter(|name| !known.contains(&name.as_str()));
        ListTransactionsResponse::default()
            .with_unknown_state_filters(unknown.collect())
            .with_transaction_states(listed)
    }
}
