//! The replicas of new partitions, given by a client or chosen here.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;
use klamm_metadata::{Assignment, ClusterImage};
use klamm_protocol::{ApiError, BrokerId, ErrorCode};

use crate::decide::brokers::{Brokers, takes_new_replicas};

pub(super) fn invalid(message: impl Into<String>) -> ApiError {
    ApiError::new(ErrorCode::InvalidReplicaAssignment, message)
}

/// Refuses a list of replicas that is empty, repeats a broker, or names one never seen.
pub(super) fn check_replicas(image: &ClusterImage, replicas: &[BrokerId]) -> Result<(), ApiError> {
    let includes =
        |fault| Err(invalid(format!("The manual partition assignment includes {fault}.")));
    if replicas.is_empty() {
        return includes("an empty replica list".to_owned());
    }
    let mut seen = BTreeSet::new();
    for &id in replicas {
        if !image.knows_broker(id) {
            return includes(format!("broker {id}, but no such broker is registered"));
        }
        if !seen.insert(id) {
            return includes(format!("the broker {id} more than once"));
        }
    }
    Ok(())
}

/// Refuses a new replica on a broker whose log directories are all cordoned.
pub(super) fn check_not_cordoned<'a>(
    image: &ClusterImage,
    added: impl IntoIterator<Item = &'a BrokerId>,
) -> Result<(), ApiError> {
    match added.into_iter().find(|id| image.broker(**id).is_some_and(|broker| broker.cordoned)) {
        Some(id) => Err(invalid(format!(
            "The manual partition assignment includes broker {id}, but all its log directories \
             are cordoned."
        ))),
        None => Ok(()),
    }
}

/// Checks what a client asks for a new partition, whose siblings have `count` replicas.
pub(super) fn manual(
    image: &ClusterImage,
    index: impl std::fmt::Display,
    replicas: &[BrokerId],
    count: usize,
) -> Result<Assignment, ApiError> {
    check_replicas(image, replicas)?;
    check_not_cordoned(image, replicas)?;
    if replicas.len() != count {
        return Err(invalid(format!(
            "The manual partition assignment includes a partition with {} replica(s), but this is \
             not consistent with previous partitions, which have {count} replica(s).",
            replicas.len()
        )));
    }
    if !replicas.iter().filter_map(|&id| image.broker(id)).any(takes_new_replicas) {
        return Err(invalid(format!(
            "All brokers specified in the manual partition assignment for partition {index} are \
             fenced or in controlled shutdown."
        )));
    }
    Ok(replicas.to_vec().into())
}

/// Places `count` replicas of each partition on the running brokers, and where those are too few,
/// the rest on brokers that are down. The error is the reason.
pub(super) fn automatic(
    brokers: &Brokers,
    partitions: Range<usize>,
    count: usize,
    first_leader: Option<BrokerId>,
    rng: &mut Rng,
) -> Result<Vec<Assignment>, String> {
    let running = brokers.running.brokers();
    if running == 0 {
        return Err(
            "All brokers are currently fenced, or have all their log directories cordoned."
                .to_owned(),
        );
    }
    let mut down = brokers.away.clone();
    if brokers.count() < count {
        down.extend(&brokers.retired);
    }
    if running + down.len() < count {
        return Err(format!(
            "The target replication factor of {count} cannot be reached because only {} \
             broker(s) are registered.",
            running + down.len()
        ));
    }
    let mut down_in_turn = down.iter().cycle();
    let placed = brokers.running.place(partitions, count.min(running), first_leader, rng);
    let filled = placed.into_iter().map(|mut replicas| {
        replicas.extend(down_in_turn.by_ref().take(count - replicas.len()));
        Assignment::from(replicas)
    });
    Ok(filled.collect())
}
