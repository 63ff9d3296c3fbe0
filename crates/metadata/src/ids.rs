//! Hands out ids that are unique across the cluster.

use std::ops::Range;

use klamm_protocol::{BrokerId, TopicId};
use klamm_store::{Op, Refusal, StoreError, Znode, until_answered};

use crate::random_id::random_id;
use crate::znode::kafka::ProducerIdBlock;
use crate::znode::path::{BROKER_SEQUENCE, PRODUCER_ID_BLOCK};
use crate::{Cluster, MetadataError};

const PRODUCER_IDS_PER_BLOCK: i64 = 1000;
/// Whatever the clock says, ids stay below 2^53, so that JavaScript holds them exactly.
const MAX_PRODUCER_ID_FROM_CLOCK: i64 = 1 << 52;
const PRODUCER_ID_LEAP: Range<i64> = 1 << 32..1 << 40;

impl Cluster {
    pub fn new_topic_id(&self) -> TopicId {
        random_id(&mut self.rng())
    }

    /// Reserves producer ids that no broker has had or will have.
    ///
    /// A block starts no lower than the clock's microseconds, which outrun the ids that are handed
    /// out. So a store that has gone back to an earlier block still gives new ids.
    pub async fn next_producer_id_block(
        &self,
        broker: BrokerId,
    ) -> Result<Range<i64>, MetadataError> {
        self.reserve_producer_ids(broker, 0).await
    }

    /// For after a restore. If the stored block is ahead of the clock, the blocks that were lost
    /// follow it directly. The leap over them is random, since a backup may be restored twice.
    pub(crate) async fn skip_producer_ids(&self, broker: BrokerId) -> Result<(), MetadataError> {
        self.reserve_producer_ids(broker, self.rng().i64(PRODUCER_ID_LEAP)).await.map(drop)
    }

    /// The block starts at the clock, or if that is behind, `gap` ids after the last block.
    async fn reserve_producer_ids(
        &self,
        broker: BrokerId,
        gap: i64,
    ) -> Result<Range<i64>, MetadataError> {
        self.advance(PRODUCER_ID_BLOCK, |znode| {
            let last = ProducerIdBlock::decode_end(&znode.data)?.unwrap_or(-1);
            let micros = self.0.clock.now().0.saturating_mul(1000).min(MAX_PRODUCER_ID_FROM_CLOCK);
            let start = if micros > last { micros } else { last.saturating_add(1 + gap) };
            let end = start.checked_add(PRODUCER_IDS_PER_BLOCK).ok_or("no ids are left")?;
            Ok((ProducerIdBlock::encode(broker, &(start..end)), start..end))
        })
        .await
    }

    /// An id above `reserved.broker.max.id` that has never been generated before.
    pub async fn generate_broker_id(&self, reserved_max: i32) -> Result<BrokerId, MetadataError> {
        self.advance(BROKER_SEQUENCE, |znode| {
            let id = znode.stat.version.checked_add(1).and_then(|n| n.checked_add(reserved_max));
            Ok((Vec::new(), BrokerId(id.ok_or("no ids are left above reserved.broker.max.id")?)))
        })
        .await
    }

    /// Advances the counter in the znode at `path`. A lost reply wastes ids, but no id is given out
    /// twice.
    async fn advance<T>(
        &self,
        path: &str,
        step: impl Fn(&Znode) -> Result<(Vec<u8>, T), String>,
    ) -> Result<T, MetadataError> {
        let store = &self.0.store;
        let malformed = |reason| MetadataError::Malformed { path: path.to_owned(), reason };
        let paths = [path.to_owned()];
        loop {
            let znode = until_answered(|| store.read(&paths)).await?.remove(0);
            let znode = znode.ok_or_else(|| malformed("it is missing".to_owned()))?;
            let (data, taken) = step(&znode).map_err(malformed)?;
            let write = [Op::set(path, data, Some(znode.stat.version))];
            match until_answered(|| store.multi(&write)).await {
                Ok(()) => return Ok(taken),
                Err(StoreError::Refused { reason: Refusal::BadVersion, .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
}
