//! What the handlers of one broker share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_config::BrokerConfig;
use klamm_controller::{Admin, Mode};
use klamm_groups::GroupCoordinator;
use klamm_metadata::{Cluster, ClusterImage};
use klamm_protocol::{BrokerId, ErrorCode, TopicName};
use klamm_replication::Replicas;
use klamm_security::acl::Authorizer;
use klamm_security::quota::Meters;
use klamm_transactions::TransactionCoordinator;

use crate::authentication::Authentication;
use crate::internal_topics;
use crate::network::Memory;
use crate::producer_ids::ProducerIdBlocks;
use crate::request_metrics::RequestMetrics;
use crate::transactions::{MarkerWriter, Verifier};

/// How long a request waits for the topics that it creates in passing.
const AUTO_CREATE_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Services {
    pub(crate) id: BrokerId,
    pub(crate) cluster: Cluster,
    pub(crate) admin: Admin,
    pub(crate) authorizer: Option<Authorizer>,
    pub(crate) meters: Meters,
    pub(crate) request_metrics: RequestMetrics,
    pub(crate) memory: Memory,
    pub(crate) authentication: Authentication,
    pub(crate) replicas: Arc<Replicas>,
    pub(crate) groups: Arc<GroupCoordinator>,
    pub(crate) transactions: Arc<TransactionCoordinator>,
    pub(crate) marker_writer: Arc<MarkerWriter>,
    pub(crate) verifier: Verifier,
    pub(crate) producer_ids: Arc<ProducerIdBlocks>,
}

impl Services {
    /// The settings in force, dynamic ones included.
    pub(crate) fn config(&self) -> Arc<BrokerConfig> {
        self.replicas.config()
    }

    /// The latest image. If that lacks what a client `knows` of, the store is asked first.
    pub(crate) async fn image_with(
        &self,
        knows: impl Fn(&ClusterImage) -> bool,
    ) -> Arc<ClusterImage> {
        if !knows(&self.cluster.image()) {
            self.cluster.catch_up().await;
        }
        self.cluster.image()
    }

    /// Creates topics with the broker's defaults, and internal ones with their own settings.
    /// Returns, for each that the image does not show now, the error to give the client.
    pub(crate) async fn auto_create(
        &self,
        names: Vec<TopicName>,
    ) -> BTreeMap<TopicName, ErrorCode> {
        let (config, brokers) = (self.config(), self.cluster.image().brokers().count());
        let define = |name| internal_topics::definition(name, &config, brokers);
        let topics = names.iter().map(define).collect();
        let results = self.admin.create_topics(topics, Mode::Apply, AUTO_CREATE_TIMEOUT).await;
        let errors = names.into_iter().zip(results).filter_map(|(name, result)| {
            let code = match result.err()?.code {
                // Another client was first, or the topic is still on its way.
                ErrorCode::TopicAlreadyExists | ErrorCode::RequestTimedOut => {
                    ErrorCode::LeaderNotAvailable
                }
                code => code,
            };
            Some((name, code))
        });
        errors.collect()
    }
}
