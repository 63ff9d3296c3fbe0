//! Sorts out the partitions of a request to a coordinator, which is told only of those that exist.

use klamm_groups::Outcomes;
use klamm_metadata::ClusterImage;
use klamm_protocol::{ErrorCode, TopicId, TopicPartition};
use klamm_security::acl::Denied;

use crate::api::Context;

/// A topic of a request, and what the request says of each of its partitions.
pub(crate) type RequestedTopic<'a, P> = (TopicRef<'a>, &'a [P]);

/// Older versions of a request give a topic's name, and newer ones its id.
#[derive(Clone, Copy)]
pub(crate) enum TopicRef<'a> {
    Name(&'a str),
    Id(TopicId),
}

impl<'a> TopicRef<'a> {
    pub(crate) fn new(by_id: bool, name: &'a str, id: TopicId) -> Self {
        if by_id { Self::Id(id) } else { Self::Name(name) }
    }

    /// As in Kafka, ids are no secret: an unknown one is reported before any right is checked.
    pub(crate) fn name(self, image: &'a ClusterImage) -> Result<&'a str, ErrorCode> {
        match self {
            Self::Name(name) => Ok(name),
            Self::Id(id) => Ok(&image.topic_by_id(id).ok_or(ErrorCode::UnknownTopicId)?.name),
        }
    }
}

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
            for &(topic, partitions) in topics {
                let topic = topic.name(image).and_then(|name| {
                    authorize(name)?;
                    Ok(image.topic(name))
                });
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
        let unknown = [ErrorCode::UnknownTopicOrPartition, ErrorCode::UnknownTopicId].map(Err);
        if !existence.0.iter().any(|exists| unknown.contains(exists)) {
            return (existence, existing);
        }
        cluster.catch_up().await;
        find(&cluster.image())
    }

    pub(crate) fn denied<P>(topics: &[RequestedTopic<'_, P>], denied: Denied) -> Self {
        Self(refuse_all(topics, denied))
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
