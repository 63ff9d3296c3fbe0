//! What a rebuild tells the operator.

use std::collections::BTreeSet;
use std::fmt;

use klamm_protocol::{BrokerId, TopicName};

#[derive(Debug, Default)]
pub struct RebuildReport {
    pub(super) cluster_id: String,
    pub(super) brokers: BTreeSet<BrokerId>,
    /// The brokers without a scan that the backup gives replicas to.
    pub(super) unscanned: BTreeSet<BrokerId>,
    pub(super) has_backup: bool,
    pub(super) has_rebuilt_topic: bool,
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

const OLD_RETENTION_APPLIES: &str = "\
The topics of the backup have its retention and compaction, which apply as soon as brokers start.";

impl fmt::Display for RebuildReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (cluster, brokers) = (&self.cluster_id, listed(&self.brokers));
        writeln!(out, "Rebuilt cluster {cluster} from the logs of these brokers: {brokers}.")?;
        for (topic, note) in &self.notes {
            writeln!(out, "  {topic}: {note}")?;
        }
        if !self.unscanned.is_empty() {
            let brokers = listed(&self.unscanned);
            writeln!(
                out,
                "These brokers have no scan, and their partitions will wait: {brokers}."
            )?;
        }
        let since = if self.has_backup { ", where they changed after the backup" } else { "" };
        write!(out, "\nNot recovered{since}:\n{NOT_IN_THE_LOGS}")?;
        if self.has_rebuilt_topic {
            write!(out, "\n\n{RETENTION_IS_OFF}")?;
        }
        if self.has_backup {
            write!(out, "\n\n{OLD_RETENTION_APPLIES}")?;
        }
        Ok(())
    }
}

pub(super) fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
