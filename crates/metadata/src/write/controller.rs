//! Becoming the controller, and the writes that only the controller makes.

use klamm_protocol::BrokerId;
use klamm_store::{Op, until_answered};

use super::{Change, WriteOutcome, commit};
use crate::znode::{Path, kafka, klamm};
use crate::{Broker, Cluster, ClusterImage, MetadataError};

/// One broker's time as controller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    pub epoch: i32,
    /// The multi that created `/controller` and set `/controller_epoch`.
    zxid: i64,
    epoch_version: i32,
}

impl ClusterImage {
    /// The current controller's term. `None` unless one multi wrote both `/controller` and
    /// `/controller_epoch`.
    pub fn term(&self) -> Option<Term> {
        let zxid = self.znodes.stat(&Path::Controller)?.czxid;
        let epoch = self.znodes.stat(&Path::ControllerEpoch).filter(|stat| stat.mzxid == zxid)?;
        Some(Term { epoch: self.controller_epoch(), zxid, epoch_version: epoch.version })
    }

    /// Whether `/controller` is there to be taken.
    pub fn is_controller_vacant(&self) -> bool {
        self.znodes.stat(&Path::Controller).is_none()
    }
}

impl Cluster {
    /// Makes one try at becoming the controller. After a win the image shows every earlier write.
    pub async fn try_become_controller(&self, id: BrokerId) -> Result<Option<Term>, MetadataError> {
        let session = until_answered(|| self.0.store.session()).await?;
        let image = self.image();
        let claim = kafka::Controller::encode(id, self.0.clock.now());
        let epoch = kafka::ControllerEpoch(image.controller_epoch().saturating_add(1));
        self.commit_ops(vec![
            Op::create_ephemeral(Path::Controller, claim, session),
            image.put(Path::ControllerEpoch, epoch.encode()),
        ])
        .await?
        .has_applied()?;
        // A refusal may also come from a win whose first reply was lost, so the znode's owner
        // decides.
        let image = self.sync().await?;
        let owner = image.znodes.stat(&Path::Controller).and_then(|stat| stat.owner);
        Ok(image.term().filter(|_| owner == Some(session)))
    }

    /// Deletes `/controller` if it does not match `/controller_epoch`, as after an operator has set
    /// the epoch by hand.
    pub async fn delete_stale_controller_znode(&self) -> Result<(), MetadataError> {
        let image = self.sync().await?;
        if image.term().is_none() && !image.is_controller_vacant() {
            let epoch = Path::ControllerEpoch;
            let unchanged = image.version(&epoch).map(|version| Op::check(epoch, Some(version)));
            let ops = unchanged.into_iter().chain([Op::delete(Path::Controller, None)]);
            self.commit_ops(ops.collect()).await?;
        }
        Ok(())
    }

    /// Gives up `/controller` to Kafka, unless `term` is over already. Says whether it has.
    ///
    /// The same write puts Kafka's `/feature` back. A Kafka broker that ran while that znode was
    /// missing no longer watches it. As the controller, it would create the znode and then wait for
    /// its own watch until `zookeeper.connection.timeout.ms` is over.
    pub async fn resign(&self, term: Term) -> Result<bool, MetadataError> {
        let image = self.image();
        let mut ops = vec![Op::delete(Path::Controller, None)];
        if let Some(text) = image.kafka_feature_znode()
            && image.version(&Path::KafkaFeatures).is_none()
        {
            ops.push(Op::check(Path::Features, image.version(&Path::Features)));
            ops.push(Op::create(Path::KafkaFeatures, text));
        }
        let outcome = self.commit_as_controller(term, &[ops.into()]).await?.remove(0);
        self.sync().await?;
        Ok(outcome.has_applied()?)
    }

    /// Like [`Self::commit`], but fails with [`MetadataError::ControllerMoved`] once `term` is over.
    pub async fn commit_as_controller(
        &self,
        term: Term,
        changes: &[Change],
    ) -> Result<Vec<WriteOutcome>, MetadataError> {
        let fence = Op::check(Path::ControllerEpoch, Some(term.epoch_version));
        commit(&*self.0.store, Some(fence), changes).await
    }
}

impl Change {
    /// Lets this incarnation lead and follow.
    pub fn admit(image: &ClusterImage, broker: &Broker) -> Self {
        let Broker { id, incarnation, .. } = *broker;
        let features = image.announced_levels(id).cloned().unwrap_or_default();
        let admission = klamm::Admission {
            incarnation,
            rack: broker.rack.clone(),
            features,
            predates_takeover: false,
        };
        let admission = image.put(Path::Admission(id), admission.encode());
        vec![admission, Op::check(Path::Incarnation(id, incarnation), None)].into()
    }
}
