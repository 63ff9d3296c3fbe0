//! Writes for the sake of Kafka's brokers, which watch notifications and not the znodes themselves.

use klamm_protocol::{BrokerId, TopicId, TopicName};
use klamm_store::{Op, children};

use super::Change;
use crate::acl::PatternType;
use crate::znode::{Path, acl, kafka, klamm, path};
use crate::{Cluster, ClusterImage, KafkaRelease, MetadataError, Phase};

/// How many notifications of each kind stay, for a Kafka broker that has only lost its session.
const KEPT_NOTIFICATIONS: usize = 1000;

impl ClusterImage {
    /// Tells Kafka's brokers to read a config znode again. One that has lost its session reads the
    /// notifications when it is back, so they are written for as long as one can return.
    pub(super) fn notify_of_config(&self, config: &Path) -> Option<Op> {
        if self.phase() == Phase::Finished {
            return None;
        }
        let config = config.to_string();
        let entity = config.strip_prefix("/config/")?;
        let path = format!("{}/config_change_", path::CONFIG_CHANGES);
        Some(Op::Notify { path, data: kafka::Notification::of_config(entity) })
    }

    /// Tells Kafka's controller to read a state again. One that is elected later reads them all.
    pub(super) fn notify_of_state(&self, topic: &TopicName, partition: i32) -> Option<Op> {
        if self.phase() != Phase::Guest {
            return self.check_kafka_is_not_elected();
        }
        let path = format!("{}/isr_change_", path::ISR_CHANGES);
        Some(Op::Notify { path, data: kafka::Notification::of_isr(topic, partition) })
    }

    /// Fails if there has been an election since this image, while Kafka could win one.
    pub(crate) fn check_kafka_is_not_elected(&self) -> Option<Op> {
        (self.phase() == Phase::Open).then(|| self.check_no_election())
    }

    /// Fails if there has been an election of a controller since this image.
    pub(crate) fn check_no_election(&self) -> Op {
        let epoch = Path::ControllerEpoch;
        Op::check(&epoch, self.version(&epoch))
    }
}

impl Change {
    /// Has Kafka's controller ask a broker which of its replicas are offline.
    pub fn notify_of_log_dirs(broker: BrokerId) -> Self {
        let path = format!("{}/log_dir_event_", path::LOG_DIR_EVENTS);
        vec![Op::Notify { path, data: kafka::Notification::of_log_dirs(broker) }].into()
    }

    pub fn note_kafka(image: &ClusterImage, oldest: KafkaRelease) -> Self {
        vec![image.put(Path::OldestKafka, klamm::encode(oldest))].into()
    }

    /// Deletes what admitted the Klamm brokers that Kafka's have replaced. Their directories, or a
    /// copy of those, no longer show that they have every record.
    pub fn drop_admissions_of_kafka(image: &ClusterImage) -> impl Iterator<Item = Self> {
        let paths = image.kafka_brokers().map(|broker| Path::Admission(broker.id));
        paths.filter_map(|path| Some(vec![Op::delete(&path, Some(image.version(&path)?))].into()))
    }

    /// Notes that a reassignment by Kafka's controller has taken a partition from a broker.
    pub fn note_former_replica(topic: TopicId, broker: BrokerId) -> Self {
        vec![Op::create(Path::FormerReplica(topic, broker), [])].into()
    }

    /// Makes every write of the topic's states fail that is still in flight.
    pub fn drop_kept_id(id: TopicId) -> Self {
        Self::delete_trees([Path::KeptId(id)])
    }

    /// Records that a broker has no logs of a deleted topic.
    pub fn confirm_deletion(topic: TopicId, broker: BrokerId) -> Self {
        vec![Op::delete(Path::Undeleted(topic, broker), None)].into()
    }

    /// Deletes the tombstone of a topic whose deletion an operator has called off.
    pub fn call_off_deletion(image: &ClusterImage, name: &TopicName, id: TopicId) -> Self {
        // A multi can check that a znode is missing only by creating it.
        let request = Path::DeletionRequest(name.clone());
        let topic = Path::Topic(name.clone());
        let mut ops = vec![Op::create(&request, []), Op::delete(&request, None)];
        ops.push(Op::check(&topic, image.version(&topic)));
        let waiting = Path::Undeleted(id, BrokerId(0))..=Path::Undeleted(id, BrokerId(i32::MAX));
        ops.extend(image.znodes.paths(waiting).map(|path| Op::delete(path, None)));
        ops.push(Op::delete(Path::Tombstone(id), None));
        ops.into()
    }
}

impl Cluster {
    /// Deletes all but the latest notifications of changes to ACLs and settings. While Kafka's
    /// brokers run, they may have yet to read those, and they delete the old ones themselves.
    pub async fn trim_notifications(&self) -> Result<(), MetadataError> {
        if self.image().phase() == Phase::Guest {
            return Ok(());
        }
        let of_acls = PatternType::ALL.iter().map(|&it| acl::notifications(it));
        for directory in
            of_acls.chain([path::CONFIG_CHANGES, path::TOKEN_CHANGES]).collect::<Vec<_>>()
        {
            let mut old = children(&*self.0.store, &[directory.into()]).await?;
            old.truncate(old.len().saturating_sub(KEPT_NOTIFICATIONS));
            let deletions = old.into_iter().map(|path| Change::from(vec![Op::delete(path, None)]));
            self.commit(&deletions.collect::<Vec<_>>()).await?;
        }
        Ok(())
    }
}
