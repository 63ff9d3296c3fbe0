//! What a rebuild tells the operator.

use std::collections::BTreeSet;
use std::fmt;

use klamm_protocol::{BrokerId, TopicName};

#[derive(Debug, Default)]
pub struct RebuildReport {
    pub(super) cluster_id: String,
    pub(super) brokers: BTreeSet<BrokerId>,
    pub(super) has_backup: bool,
    /// A sentence for each thing that was done to a topic, or found out about it.
    pub(super) notes: Vec<(TopicName, String)>,
}

const NOT_IN_THE_LOGS: &str = "  - ACLs, SCRAM users and quotas
  - the settings of topics, such as retention, compaction and min.insync.replicas
  - the stored settings of brokers and groups, client metrics subscriptions and feature levels
  - preferred leaders, and reassignments that were under way
  - topics, last partitions and replicas that only a broker without a scan has";

const RETENTION_IS_OFF: &str = "\
A rebuilt topic keeps all its records: it has retention.ms=-1, retention.bytes=-1,
cleanup.policy=delete and unclean.leader.election.enable=false. Look at each one, and set or
delete these with kafka-configs. The internal topics are compacted as usual.";

impl fmt::Display for RebuildReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (cluster, brokers) = (&self.cluster_id, listed(&self.brokers));
        writeln!(out, "Rebuilt cluster {cluster} from the logs of these brokers: {brokers}.")?;
        for (topic, note) in &self.notes {
            writeln!(out, "  {topic}: {note}")?;
        }
        let since = if self.has_backup { ", where they changed after the backup" } else { "" };
        write!(out, "\nNot recovered{since}:\n{NOT_IN_THE_LOGS}\n\n{RETENTION_IS_OFF}")
    }
}

pub(super) fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
