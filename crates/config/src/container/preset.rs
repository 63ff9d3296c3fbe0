//! What the images do beyond Kafka's settings, and a broker therefore has to do for them.

use std::str::FromStr;

use super::Translation;
use crate::{BrokerConfig, ConfigError, Properties, Secret, TopicConfig};

/// Empty outside a container.
#[derive(Clone, Debug, Default)]
pub struct Preset {
    /// The id for a cluster that is new.
    pub cluster_id: Option<String>,
    /// Topics to create, unless they exist.
    pub topics: Vec<PresetTopic>,
    /// Names and passwords to store for SCRAM.
    pub users: Vec<(String, Secret)>,
    fits_internal_topics: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PresetTopic {
    pub name: String,
    pub partitions: Option<i32>,
    pub replication_factor: Option<i16>,
    pub config: Properties,
}

/// How the internal topics are replicated, if they are created now.
pub struct InternalReplicas {
    pub offsets: i16,
    pub transactions: i16,
    pub transactions_min_isr: usize,
}

impl Preset {
    pub(super) fn take_from(translation: &mut Translation) -> Result<Self, ConfigError> {
        let is_alone = !translation.has("zookeeper.connect");
        let [bitnami_id, id] = ["kraft.cluster.id", "cluster.id"].map(|key| translation.take(key));
        let separator = translation.entries.remove("create.topics.separator");
        let separator = separator.as_ref().map_or(",", |entry| &entry.text);
        let topics = translation
            .take("create.topics")
            .map(|list| parse_topics(&list.text, separator).map_err(|reason| list.refuse(reason)));
        Ok(Self {
            // As in Kafka, a cluster on ZooKeeper chooses its own.
            cluster_id: bitnami_id.or(id).filter(|_| is_alone).map(|id| id.text),
            topics: topics.transpose()?.unwrap_or_default(),
            users: Vec::new(),
            fits_internal_topics: !is_alone,
        })
    }
}

/// Any character of `separator` parts two topics, as does the end of a line.
fn parse_topics(list: &str, separator: &str) -> Result<Vec<PresetTopic>, String> {
    let separator = if separator == r"$'\n'" { "" } else { separator };
    let items = list.split(|c| c == '\n' || separator.contains(c)).map(str::trim);
    items.filter(|item| !item.is_empty()).map(parse_topic).collect()
}

fn parse_topic(item: &str) -> Result<PresetTopic, String> {
    let malformed = || format!("{item:?} is not name:partitions:replicas[:cleanup.policy]");
    let mut fields = item.splitn(4, ':').map(str::trim);
    let mut next = || fields.next().filter(|field| !field.is_empty());
    let name = next().ok_or_else(malformed)?.to_owned();
    let partitions = next().map(|it| positive(it).ok_or_else(malformed)).transpose()?;
    let replication_factor = next().map(|it| positive(it).ok_or_else(malformed)).transpose()?;
    let config = next().map(|policy| ("cleanup.policy".into(), policy.to_lowercase()));
    let config = config.into_iter().collect();
    TopicConfig::validate(&config).map_err(|error| error.to_string())?;
    Ok(PresetTopic { name, partitions, replication_factor, config })
}

fn positive<T: FromStr + Default + Ord>(text: &str) -> Option<T> {
    text.parse().ok().filter(|number| *number > T::default())
}

impl BrokerConfig {
    /// In a container, a number that was not set shrinks to fit `brokers`. No topic gets fewer
    /// replicas than its min ISR, since it could never be written.
    pub fn internal_replicas(&self, brokers: usize) -> InternalReplicas {
        let shrinks =
            |key| self.preset.fits_internal_topics && !self.layers.fixed.contains_key(key);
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
        let mut config = BrokerConfig::from_properties(&settings).unwrap();
        config.preset.fits_internal_topics = true;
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

    #[test]
    fn a_list_of_topics_is_the_same_however_it_is_spaced_or_separated() {
        let clean = parse_topics("a:2:1,b:1:3:compact", ",").unwrap();
        assert_eq!((clean[0].partitions, clean[1].replication_factor), (Some(2), Some(3)));
        assert_eq!(clean[1].config["cleanup.policy"], "compact");
        for (list, separator) in [
            (" a : 2 : 1 ,, b:1:3:Compact,", ","),
            ("a:2:1,\r\nb:1:3:compact\r\n", ","),
            ("a:2:1 b:1:3:compact", " "),
            ("a:2:1\nb:1:3:compact", r"$'\n'"),
        ] {
            assert_eq!(parse_topics(list, separator).unwrap(), clean, "{list:?}");
        }
    }

    #[test]
    fn a_malformed_topic_is_quoted() {
        assert!(parse_topics("a:1:1,b:two:1", ",").unwrap_err().contains("\"b:two:1\""));
        assert!(parse_topics("a:1:0", ",").unwrap_err().contains("\"a:1:0\""));
        assert!(parse_topics("a:1:1:tidy", ",").unwrap_err().contains("cleanup.policy"));
    }
}
