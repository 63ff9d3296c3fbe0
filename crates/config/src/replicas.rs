//! How many replicas a topic gets when nobody has said.

use crate::BrokerConfig;

/// How the internal topics are replicated, if they are created now.
pub struct InternalReplicas {
    pub offsets: i16,
    pub transactions: i16,
    pub transactions_min_isr: usize,
}

impl BrokerConfig {
    /// In a cluster, a number that was not set shrinks to fit `brokers`. No topic gets fewer
    /// replicas than its min ISR, since it could never be written.
    pub fn internal_replicas(&self, brokers: usize) -> InternalReplicas {
        let shrinks = |key| !self.layers.is_embedded() && !self.layers.fixed.contains_key(key);
        let fit = |key, replicas: i16, min_isr: usize| match i16::try_from(brokers.max(min_isr)) {
            Ok(fitting) if shrinks(key) => replicas.min(fitting),
            _ => replicas,
        };
        let min_isr = self.transaction_state_log_min_isr;
        let least_min_isr = if shrinks("transaction.state.log.min.isr") { 1 } else { min_isr };
        let transactions = fit(
            "transaction.state.log.replication.factor",
            self.transaction_state_log_replication_factor,
            least_min_isr,
        );
        InternalReplicas {
            offsets: fit(
                "offsets.topic.replication.factor",
                self.offsets_topic_replication_factor,
                self.topic_defaults.min_insync_replicas,
            ),
            transactions,
            transactions_min_isr: min_isr.min(transactions as usize).max(least_min_isr),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replicas(settings: &[(&str, &str)], brokers: usize) -> (i16, i16, usize) {
        let settings = settings.iter().chain(&[("zookeeper.connect", "zookeeper:2181")]);
        let settings = settings.map(|(key, text)| (key.to_string(), text.to_string())).collect();
        let config = BrokerConfig::from_properties(&settings).unwrap();
        let replicas = config.internal_replicas(brokers);
        (replicas.offsets, replicas.transactions, replicas.transactions_min_isr)
    }

    #[test]
    fn internal_topics_follow_the_number_of_brokers_up_to_three() {
        let fitted = [1, 2, 3, 7].map(|brokers| replicas(&[], brokers));
        assert_eq!(fitted, [(1, 1, 1), (2, 2, 2), (3, 3, 2), (3, 3, 2)]);
    }

    #[test]
    fn a_number_that_was_set_stays_and_the_others_go_with_it() {
        assert_eq!(replicas(&[("offsets.topic.replication.factor", "3")], 1), (3, 1, 1));
        assert_eq!(replicas(&[("transaction.state.log.replication.factor", "1")], 3), (3, 1, 1));
        assert_eq!(replicas(&[("transaction.state.log.min.isr", "2")], 1), (1, 2, 2));
        assert_eq!(replicas(&[("min.insync.replicas", "2")], 1), (2, 1, 1));
    }
}
