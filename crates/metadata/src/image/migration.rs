//! How far a cluster has moved from Kafka to Klamm.

use super::{Broker, ClusterImage, Feature};
use crate::znode::{Path, kafka, klamm};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// A Kafka broker is registered, so the controller is Kafka's, and Klamm's brokers are guests.
    Guest,
    /// No Kafka broker is registered, but one may return. Klamm writes nothing that it cannot read.
    Open,
    /// There is no way back to Kafka: a feature that it lacks is on, or the cluster was never its.
    Finished,
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Guest => "guest",
            Self::Open => "open",
            Self::Finished => "finished",
        }
    }
}

impl ClusterImage {
    pub fn phase(&self) -> Phase {
        if !self.can_kafka_return() {
            Phase::Finished
        } else if self.kafka_brokers().next().is_some() {
            Phase::Guest
        } else {
            Phase::Open
        }
    }

    /// The registered brokers that run Kafka.
    pub fn kafka_brokers(&self) -> impl Iterator<Item = &Broker> {
        self.brokers().filter(|broker| broker.is_kafka())
    }

    /// Whether Kafka has had control since Klamm's last takeover. Until a [`crate::Takeover`] ends
    /// that, every feature is off.
    pub fn awaits_takeover(&self) -> bool {
        self.awaits_takeover
    }

    /// Whether a Kafka broker that is started on this tree exits.
    pub fn is_kafka_locked_out(&self) -> bool {
        self.znodes.get(&Path::KafkaFeatures) == Some(&kafka::FinalizedFeatures::Lock)
    }

    pub(crate) fn is_from_kraft(&self) -> bool {
        self.znodes.get::<klamm::Features>(&Path::Features).is_some_and(|it| it.from_kraft)
    }

    /// The text of Kafka's `/feature`, as the last takeover found it.
    pub(crate) fn kafka_feature_znode(&self) -> Option<String> {
        self.znodes.get::<klamm::Features>(&Path::Features)?.kafka_feature_znode.clone()
    }

    fn can_kafka_return(&self) -> bool {
        let is_off = |feature| self.chosen_feature_level(feature) == 0;
        self.awaits_takeover
            || Feature::ALL.into_iter().all(is_off)
                && !self.is_from_kraft()
                && !self.is_kafka_locked_out()
    }

    pub(super) fn derive_takeover(&mut self) {
        let features = self.znodes.get(&Path::KafkaFeatures);
        self.awaits_takeover = features == Some(&kafka::FinalizedFeatures::OfKafka)
            || self.znodes.stat(&Path::Takeover).is_some();
    }
}
