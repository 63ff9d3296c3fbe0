//! Moves the starts of partitions forward.

use std::collections::BTreeMap;

use klamm_protocol::messages::DeleteRecordsRequest;
use klamm_protocol::messages::delete_records_request::{
    DeleteRecordsPartition, DeleteRecordsTopic,
};
use klamm_protocol::{Offset, TopicPartition};

use crate::routing::by_topic;
use crate::{Client, Each, Error};

impl Client {
    /// Deletes the records before each offset, or with -1 all, and returns each partition's start.
    pub async fn delete_records(
        &self,
        before: &BTreeMap<TopicPartition, Offset>,
    ) -> Each<TopicPartition, Offset> {
        let delete = |leader, partitions: Vec<TopicPartition>| async move {
            let entries = partitions.into_iter().map(|it| {
                let entry = DeleteRecordsPartition::default().with_partition_index(it.partition);
                let entry = entry.with_offset(before[&it].0);
                (it, entry)
            });
            let request = DeleteRecordsRequest::default()
                .with_timeout_ms(self.timeout_ms())
                .with_topics(by_topic(entries, |name, all| {
                    DeleteRecordsTopic::default().with_name(name).with_partitions(all)
                }));
            let reply = self.send(&leader, &request).await?;
            let results = reply.topics.iter().flat_map(|topic| {
                topic.partitions.iter().map(|it| {
                    let start = Error::check_leader(it.error_code, &None)
                        .map(|()| Offset(it.low_watermark));
                    (TopicPartition::new(&topic.name, it.partition_index), start)
                })
            });
            Ok(results.collect())
        };
        self.ask_leaders(Vec::from_iter(before.keys().cloned()), delete).await
    }
}
