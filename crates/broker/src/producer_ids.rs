//! Hands out producer ids from blocks that this broker reserves in the store.

use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use klamm_metadata::Cluster;
use klamm_protocol::{BrokerId, ErrorCode, ProducerId};
use klamm_transactions::ProducerIds;
use tokio::sync::Mutex;

/// How long a client waits while the store is away, before it is told to try again.
const RESERVE_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct ProducerIdBlocks {
    cluster: Cluster,
    broker: BrokerId,
    block: Mutex<Range<i64>>,
}

impl ProducerIdBlocks {
    pub(crate) fn new(cluster: Cluster, broker: BrokerId) -> Self {
        Self { cluster, broker, block: Mutex::new(0..0) }
    }
}

#[async_trait]
impl ProducerIds for ProducerIdBlocks {
    async fn next(&self) -> Result<ProducerId, ErrorCode> {
        let next = async {
            let mut block = self.block.lock().await;
            if block.is_empty() {
                let reserved = self.cluster.next_producer_id_block(self.broker).await;
                *block = reserved
                    .inspect_err(|error| tracing::error!("Cannot reserve producer ids: {error}"))
                    .ok()?;
            }
            block.next().map(ProducerId)
        };
        let id = tokio::time::timeout(RESERVE_TIMEOUT, next).await.ok().flatten();
        id.ok_or(ErrorCode::CoordinatorLoadInProgress)
    }
}
