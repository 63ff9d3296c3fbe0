//! Writes that take a broker out of use.

use klamm_config::{CORDONED, Properties};
use klamm_protocol::BrokerId;
use klamm_store::Op;

use super::{Change, ConfigResource};
use crate::ClusterImage;
use crate::znode::Path;

impl Change {
    /// Adds to this change that a broker gets no new replicas.
    pub fn with_cordon(self, image: &ClusterImage, id: BrokerId) -> Self {
        self.with_broker_config(image, id, |stored| {
            drop(stored.insert(CORDONED.into(), "*".into()))
        })
    }

    pub fn without_cordon(self, image: &ClusterImage, id: BrokerId) -> Self {
        self.with_broker_config(image, id, |stored| {
            stored.retain(|key, dirs| key != CORDONED || dirs != "*")
        })
    }

    fn with_broker_config(
        self,
        image: &ClusterImage,
        id: BrokerId,
        edit: impl FnOnce(&mut Properties),
    ) -> Self {
        let mut stored = image.broker_config(Some(id)).clone();
        edit(&mut stored);
        if stored == *image.broker_config(Some(id)) {
            return self;
        }
        self.and(Self::set_config(image, &ConfigResource::Broker(Some(id)), &stored))
    }

    /// Deletes one by one the notes that a broker may still have logs of a topic.
    pub fn forget_logs(image: &ClusterImage, id: BrokerId) -> Vec<Self> {
        let former = image.topics().map(|topic| Path::FormerReplica(topic.id, id));
        let undeleted = image.deletions_awaiting(id).map(|topic| Path::Undeleted(topic, id));
        let removals = former.chain(undeleted).filter_map(|path| image.remove(path));
        removals.map(|removal| vec![removal].into()).collect()
    }

    /// Deletes a broker's admission and its settings, unless it has been admitted again.
    pub fn forget_broker(image: &ClusterImage, id: BrokerId) -> Self {
        let mut ops = vec![Op::delete(Path::Admission(id), image.version(&Path::Admission(id)))];
        ops.extend(image.remove(Path::BrokerConfig(Some(id))));
        ops.into()
    }
}
