//! The Metadata request. Each reply also updates the client's routes.

use klamm_protocol::TopicName;
use klamm_protocol::messages::MetadataRequest;
use klamm_protocol::messages::metadata_request::MetadataRequestTopic;

use crate::error::only;
use crate::{Client, Metadata, Result, Topic};

impl Client {
    /// The brokers, and no topic.
    pub async fn cluster(&self) -> Result<Metadata> {
        self.metadata(Some(&[])).await
    }

    /// The brokers, and the topics named or else all that the principal may see. It creates none.
    pub async fn metadata(&self, topics: Option<&[TopicName]>) -> Result<Metadata> {
        self.retry(|| self.ask_metadata(topics, false)).await
    }

    pub async fn topic(&self, name: &TopicName) -> Result<Topic> {
        let names = std::slice::from_ref(name);
        self.retry(|| async { only(self.ask_metadata(Some(names), false).await?.topics) }).await
    }

    /// Asks once. With `may_create`, a broker that creates topics on demand does so.
    pub(crate) async fn ask_metadata(
        &self,
        topics: Option<&[TopicName]>,
        may_create: bool,
    ) -> Result<Metadata> {
        let entry = |name: &TopicName| MetadataRequestTopic::default().with_name(Some(name.into()));
        let request = MetadataRequest::default()
            .with_topics(topics.map(|names| names.iter().map(entry).collect()))
            .with_allow_auto_topic_creation(may_create);
        let metadata = Metadata::read(self.send_to_any(&request).await?);
        let mut routes = self.routes.lock();
        if topics.is_none() {
            routes.forget_leaders();
        }
        routes.learn(&metadata);
        Ok(metadata)
    }
}
