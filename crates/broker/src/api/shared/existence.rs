//! Sorts out the partitions of a request to a coordinator, which is told only of those that exist.

use klamm_groups::Outcomes;
use klamm_metadata::ClusterImage;
use klamm_protocol::messages;
use klamm_protocol::{ErrorCode, TopicId, TopicPartition};
use klamm_security::acl::Denied;

use crate::api::Context;

/// A topic of a request, and what the request says of each of its partitions.
pub(crate) type RequestedTopic<'a, P> = (&'a messages::TopicName, &'a [P]);

/// Which of a request's partitions exist for its client, in the request's order.
pub(crate) struct Existence(Vec<Result<(), ErrorCode>>);

impl Existence {
    /// Also returns the partitions that exist, each with its topic's id.
    pub(crate) async fn of<'a, P: Sync>(
        context: &Context<'_>,
        topics: &[RequestedTopic<'a, P>],
        index: fn(&P) -> i32,
        authorize: impl Fn(&str) -> Result<(), Denied>,
    ) -> (Self, Vec<(TopicPartition, TopicId, &'a P)>) {
        let find = |image: &ClusterImage| {
            let (mut exists, mut existing) = (Vec::new(), Vec::new());
            for &(name, partitions) in topics {
                let permitted = authorize(name).map_err(ErrorCode::from);
                let topic = permitted.map(|()| image.topic(name));
                for partition in partitions {
                    let index = index(partition);
                    let found = topic.and_then(|topic| {
                        let topic = topic.filter(|topic| topic.partition(index).is_some());
                        topic.ok_or(ErrorCode::UnknownTopicOrPartition)
                    });
                    exists.push(found.map(drop));
                    if let Ok(topic) = found {
                        let key = TopicPartition::new(topic.name.clone(), index);
                        existing.push((key, topic.id, partition));
                    }
                }
            }
            (Self(exists), existing)
        };
        let cluster = &context.services.cluster;
        let (existence, existing) = find(&cluster.image());
        if !existence.0.contains(&Err(ErrorCode::UnknownTopicOrPartition)) {
            return (existence, existing);
        }
        cluster.catch_up().await;
        find(&cluster.image())
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.0.iter().all(Result::is_ok)
    }

    /// An outcome for each partition of the request, given those of the partitions that exist.
    pub(crate) fn merge(self, outcomes: Outcomes) -> impl Iterator<Item = Result<(), ErrorCode>> {
        let mut outcomes = outcomes.into_iter();
        self.0.into_iter().map(move |exists| {
            exists?;
            outcomes.next().unwrap_or(Err(ErrorCode::UnknownTopicOrPartition))
        })
    }
}

/// The same refusal for each partition of `topics`.
pub(crate) fn refuse_all<P>(topics: &[RequestedTopic<'_, P>], denied: Denied) -> Outcomes {
    vec![Err(denied.into()); topics.iter().map(|(_, partitions)| partitions.len()).sum()]
}
