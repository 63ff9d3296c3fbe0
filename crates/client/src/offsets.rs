//! The ends of partitions, and offsets by time.

use std::collections::BTreeMap;

use klamm_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use klamm_protocol::messages::{ApiKey, ListOffsetsRequest};
use klamm_protocol::{Offset, Timestamp, TopicName, TopicPartition};

use crate::routing::by_topic;
use crate::{Client, Each, Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OffsetSpec {
    Earliest,
    Latest,
    /// The first record that is no older.
    Time(Timestamp),
    /// The record with the greatest timestamp.
    MaxTimestamp,
    /// These three are for tiered storage.
    EarliestLocal,
    LatestTiered,
    EarliestPendingUpload,
}

impl OffsetSpec {
    /// Its `timestamp` in ListOffsets, and the first version that knows it.
    fn to_wire(self) -> (i64, i16) {
        match self {
            Self::Time(time) => (time.0.max(0), 1),
            Self::Latest => (-1, 1),
            Self::Earliest => (-2, 1),
            Self::MaxTimestamp => (-3, 7),
            Self::EarliestLocal => (-4, 8),
            Self::LatestTiered => (-5, 9),
            Self::EarliestPendingUpload => (-6, 11),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Isolation {
    #[default]
    ReadUncommitted = 0,
    ReadCommitted = 1,
}

impl Client {
    /// `None` where there is no such record, as when none is as recent as the time asked for.
    pub async fn list_offsets(
        &self,
        wanted: &BTreeMap<TopicPartition, OffsetSpec>,
        isolation: Isolation,
    ) -> Each<TopicPartition, Option<Offset>> {
        let list = |leader, partitions: Vec<TopicPartition>| async move {
            let version = partitions.iter().map(|it| wanted[it].to_wire().1).max();
            self.require(&leader, ApiKey::ListOffsets, version.unwrap_or_default()).await?;
            let request = ListOffsetsRequest::default()
                .with_timeout_ms(self.timeout_ms())
                .with_replica_id((-1).into())
                .with_isolation_level(isolation as i8)
                .with_topics(queries(partitions, wanted));
            let mut results = Each::new();
            for topic in self.send(&leader, &request).await?.topics {
                let name = TopicName::from(&topic.name);
                for it in topic.partitions {
                    let listed = Offset::from_wire(it.offset);
                    let result = Error::check_leader(it.error_code, &None).map(|()| listed);
                    results.insert(TopicPartition::new(name.clone(), it.partition_index), result);
                }
            }
            Ok(results)
        };
        self.ask_leaders(Vec::from_iter(wanted.keys().cloned()), list).await
    }

    /// Where `spec` is in each partition. A time after the last record stands for the end.
    pub async fn offsets(
        &self,
        partitions: &[TopicPartition],
        spec: OffsetSpec,
        isolation: Isolation,
    ) -> Each<TopicPartition, Offset> {
        let wanted = partitions.iter().map(|it| (it.clone(), spec)).collect();
        self.resolve_offsets(&wanted, isolation).await
    }

    /// As [`Self::offsets`], with a spec for each partition.
    pub(crate) async fn resolve_offsets(
        &self,
        wanted: &BTreeMap<TopicPartition, OffsetSpec>,
        isolation: Isolation,
    ) -> Each<TopicPartition, Offset> {
        let mut listed = self.list_offsets(wanted, isolation).await;
        let past_the_end = (listed.iter().filter(|(_, result)| matches!(result, Ok(None))))
            .map(|(partition, _)| (partition.clone(), OffsetSpec::Latest))
            .collect();
        listed.extend(self.list_offsets(&past_the_end, isolation).await);
        let offset = |listed: Option<Offset>| listed.ok_or_else(Error::unanswered);
        listed.into_iter().map(|(partition, result)| (partition, result.and_then(offset))).collect()
    }
}

fn queries(
    partitions: Vec<TopicPartition>,
    wanted: &BTreeMap<TopicPartition, OffsetSpec>,
) -> Vec<ListOffsetsTopic> {
    let queries = partitions.into_iter().map(|it| {
        let (timestamp, _) = wanted[&it].to_wire();
        let query = ListOffsetsPartition::default().with_partition_index(it.partition);
        (it, query.with_timestamp(timestamp))
    });
    by_topic(queries, |name, all| ListOffsetsTopic::default().with_name(name).with_partitions(all))
}
