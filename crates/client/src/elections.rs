//! Asks the controller for new leaders.

use klamm_protocol::TopicPartition;
use klamm_protocol::messages::ElectLeadersRequest;
use klamm_protocol::messages::elect_leaders_request::TopicPartitions;

use crate::routing::by_topic;
use crate::{Client, Each, Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Election {
    /// The first replica leads, if it is in sync.
    Preferred = 0,
    /// A partition without a leader takes any live replica, which may lack acknowledged records.
    Unclean = 1,
}

impl Client {
    /// With no `partitions`, it takes all that need an election. One that was named and needs none
    /// has the error `ElectionNotNeeded`.
    pub async fn elect_leaders(
        &self,
        election: Election,
        partitions: Option<&[TopicPartition]>,
    ) -> Result<Each<TopicPartition, ()>> {
        let topics = partitions.map(|partitions| {
            by_topic(partitions.iter().map(|it| (it.clone(), it.partition)), |name, indexes| {
                TopicPartitions::default().with_topic(name).with_partitions(indexes)
            })
        });
        let request = ElectLeadersRequest::default()
            .with_election_type(election as i8)
            .with_topic_partitions(topics)
            .with_timeout_ms(self.timeout_ms());
        let attempt = || async {
            let reply = self.send_to_controller(&request).await?;
            Error::check(reply.error_code)?;
            let results = reply.replica_election_results.iter().flat_map(|topic| {
                topic.partition_result.iter().map(|it| {
                    let result = Error::check_with(it.error_code, &it.error_message);
                    (TopicPartition::new(&topic.topic, it.partition_id), result)
                })
            });
            Ok(results.collect())
        };
        self.retry(attempt).await
    }
}
