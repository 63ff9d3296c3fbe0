//! What `--describe` prints.

use std::io::{self, Write};

use klamm_client::{Eligible, Reassignment};
use klamm_config::Properties;
use klamm_protocol::{BrokerId, TopicId, TopicName};

use crate::tools::java::joined;

const MIN_ISR: &str = "min.insync.replicas";

#[derive(clap::Args)]
#[group(multiple = true, conflicts_with_all = ["list", "create", "alter", "delete"])]
pub(super) struct Filters {
    /// Describe only partitions with a replica that is out of sync
    #[arg(long)]
    under_replicated_partitions: bool,
    /// Describe only partitions without a leader
    #[arg(long)]
    unavailable_partitions: bool,
    /// Describe only partitions with fewer replicas in sync than min.insync.replicas
    #[arg(long)]
    under_min_isr_partitions: bool,
    /// Describe only partitions with just min.insync.replicas in sync
    #[arg(long)]
    at_min_isr_partitions: bool,
    /// Describe only topics with a setting that is not the default, and not their partitions
    #[arg(long)]
    topics_with_overrides: bool,
}

pub(super) struct Description {
    pub(super) name: TopicName,
    pub(super) id: TopicId,
    /// Those that are not defaults.
    pub(super) configs: Properties,
    pub(super) partitions: Vec<Row>,
}

pub(super) struct Row {
    pub(super) index: i32,
    pub(super) leader: Option<BrokerId>,
    pub(super) replicas: Vec<BrokerId>,
    pub(super) isr: Vec<BrokerId>,
    pub(super) eligible: Option<Eligible>,
    pub(super) reassignment: Option<Reassignment>,
}

impl Description {
    pub(super) fn write(&self, filters: &Filters, out: &mut impl Write) -> io::Result<()> {
        let Self { name, id, configs, partitions } = self;
        let min_isr = configs.get(MIN_ISR).and_then(|text| text.parse().ok()).unwrap_or(1);
        let lacks_overrides = filters.topics_with_overrides && configs.is_empty();
        if !filters.picks_partitions() && !lacks_overrides {
            let replicas = partitions.first().map_or(0, Row::replication_factor);
            let configs = joined(configs.iter().map(|(key, text)| format!("{key}={text}")), ",");
            write!(out, "Topic: {name}\tTopicId: {id}\tPartitionCount: {}", partitions.len())?;
            writeln!(out, "\tReplicationFactor: {replicas}\tConfigs: {configs}")?;
        }
        partitions
            .iter()
            .filter(|row| filters.shows(row, min_isr))
            .try_for_each(|row| row.write(name, out))
    }
}

impl Filters {
    fn picks_partitions(&self) -> bool {
        self.under_replicated_partitions
            || self.unavailable_partitions
            || self.under_min_isr_partitions
            || self.at_min_isr_partitions
    }

    fn shows(&self, row: &Row, min_isr: usize) -> bool {
        let (in_sync, is_led) = (row.isr.len(), row.leader.is_some());
        !(self.picks_partitions() || self.topics_with_overrides)
            || (self.under_replicated_partitions && in_sync < row.replication_factor())
            || (self.unavailable_partitions && !is_led)
            || (self.under_min_isr_partitions && (!is_led || in_sync < min_isr))
            || (self.at_min_isr_partitions && in_sync == min_isr)
    }
}

impl Row {
    /// Replicas that a reassignment is adding do not count yet.
    fn replication_factor(&self) -> usize {
        let is_new = |id| self.reassignment.as_ref().is_some_and(|it| it.adding.contains(id));
        self.replicas.iter().filter(|id| !is_new(id)).count()
    }

    fn write(&self, topic: &TopicName, out: &mut impl Write) -> io::Result<()> {
        let ids = |ids: &[BrokerId]| joined(ids, ",");
        let leader = self.leader.map_or("none".into(), |id| id.to_string());
        write!(out, "\tTopic: {topic}\tPartition: {}\tLeader: {leader}", self.index)?;
        write!(out, "\tReplicas: {}\tIsr: {}", ids(&self.replicas), ids(&self.isr))?;
        if let Some(Reassignment { adding, removing, .. }) = &self.reassignment {
            write!(
                out,
                "\tAdding Replicas: {}\tRemoving Replicas: {}",
                ids(adding),
                ids(removing)
            )?;
        }
        match &self.eligible {
            Some(it) => {
                writeln!(out, "\tElr: {}\tLastKnownElr: {}", ids(&it.replicas), ids(&it.last_known))
            }
            None => writeln!(out, "\tElr: N/A\tLastKnownElr: N/A"),
        }
    }
}
