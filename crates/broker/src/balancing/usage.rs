//! Asks the brokers for the sizes of their replicas, and for their free space.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;
use klamm_controller::{DiskUsage, Room};
use klamm_metadata::ClusterImage;
use klamm_protocol::messages::DescribeLogDirsRequest;
use klamm_protocol::messages::describe_log_dirs_request::DescribableLogDirTopic;
use klamm_protocol::messages::describe_log_dirs_response::DescribeLogDirsResult;
use klamm_protocol::{BrokerId, TopicPartition};
use tokio::time::timeout;

use crate::services::Services;
use crate::{forwarding, log_dirs};

const VERSION: i16 = 5;
/// A broker that takes longer is given no replicas.
const PATIENCE: Duration = Duration::from_secs(10);
/// A plan leaves this share of each disk free, besides the disk's reserve.
const FREE_PERCENT: i64 = 5;

pub(super) async fn survey(services: &Services, image: &ClusterImage) -> DiskUsage {
    let ids = Vec::from_iter(image.brokers().map(|broker| broker.id));
    let answers = join_all(ids.iter().map(|&id| describe(services, id, None))).await;
    let reserve = i64::try_from(services.config().log_dir_reserve_bytes).unwrap_or(i64::MAX);
    let room = |dir: &DescribeLogDirsResult| {
        let kept_free = reserve.min(dir.total_bytes / 10) + dir.total_bytes / 100 * FREE_PERCENT;
        dir.usable_bytes - kept_free
    };
    let mut usage = DiskUsage::default();
    for (id, dirs) in ids.into_iter().zip(answers) {
        let Some(dirs) = dirs else { continue };
        let open = dirs.iter().filter(|dir| dir.error_code == 0 && !dir.is_cordoned);
        let total = open.clone().map(room).fold(0, i64::saturating_add);
        let in_one_dir = if dirs.len() > 1 { open.map(room).max() } else { None };
        usage.room.insert(id, Room { total, in_one_dir });
        for (partition, size) in sizes(&dirs) {
            let largest = usage.sizes.entry(partition).or_default();
            *largest = size.max(*largest);
        }
    }
    usage
}

/// The sizes of these of a broker's replicas. Empty if it does not answer.
pub(crate) async fn replica_sizes(
    services: &Services,
    id: BrokerId,
    partitions: &BTreeSet<TopicPartition>,
) -> BTreeMap<TopicPartition, u64> {
    sizes(&describe(services, id, Some(partitions)).await.unwrap_or_default()).collect()
}

async fn describe(
    services: &Services,
    id: BrokerId,
    partitions: Option<&BTreeSet<TopicPartition>>,
) -> Option<Vec<DescribeLogDirsResult>> {
    if id == services.id {
        return Some(log_dirs::describe(services, partitions).await);
    }
    let entry = |it: &TopicPartition| {
        DescribableLogDirTopic::default()
            .with_topic((&it.topic).into())
            .with_partitions(vec![it.partition])
    };
    let request = DescribeLogDirsRequest::default()
        .with_topics(partitions.map(|all| all.iter().map(entry).collect()));
    let response =
        timeout(PATIENCE, forwarding::observe(services, id, &request, VERSION)).await.ok()?.ok()?;
    (response.error_code == 0).then_some(response.results)
}

fn sizes(dirs: &[DescribeLogDirsResult]) -> impl Iterator<Item = (TopicPartition, u64)> {
    dirs.iter().flat_map(|dir| &dir.topics).flat_map(|topic| {
        topic.partitions.iter().filter(|log| !log.is_future_key).map(|log| {
            let partition = TopicPartition::new(&topic.name, log.partition_index);
            (partition, log.partition_size.try_into().unwrap_or(0))
        })
    })
}
