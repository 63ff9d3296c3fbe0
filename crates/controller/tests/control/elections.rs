//! Who leads after brokers stop, crash and lose disks.

use std::time::Duration;

use klamm_controller::ElectionKind;
use klamm_metadata::{BrokerStatus, IsrChange, IsrOutcome};
use klamm_protocol::{BrokerId, ErrorCode, LeaderEpoch, Offset, PartitionId, TopicPartition};
use serde_json::json;

use crate::world::{STATE_PATH, TIMEOUT, TOPIC, World, settle};

const NO_LEADER: (i32, Vec<i32>) = (-1, Vec::new());

async fn elect(world: &World, kind: ElectionKind) -> Result<(), ErrorCode> {
    let partitions = [TopicPartition::new(TOPIC, 0)].into();
    let (_, result) =
        world.admin.elect_leaders(kind, partitions, TIMEOUT).await.pop_first().unwrap();
    result.map_err(|error| error.code)
}

/// Every broker crashes at once and comes back.
async fn cut_power(world: &mut World) {
    world.kill_controller().await;
    for id in 1..=3 {
        world.kill(id).await;
        world.launch(id).await;
    }
    world.start_controller().await;
    settle().await;
}

#[tokio::test(start_paused = true)]
async fn new_partition_starts_at_epoch_zero_with_its_preferred_leader() {
    let world = World::new(3).await;
    world.create(&[2, 3, 1], &[]).await;

    let expected = json!({"controller_epoch": 1, "leader": 2, "version": 1, "leader_epoch": 0, "isr": [2, 3, 1]});
    assert_eq!(world.read(STATE_PATH).await, Some(expected));
}

#[tokio::test(start_paused = true)]
async fn first_assigned_replica_in_sync_replaces_a_dead_leader() {
    let mut world = World::new(4).await;
    world.create(&[1, 2, 3, 4], &[]).await;
    world.set_isr(&[4, 3, 1]).await;

    world.crash(1).await;

    assert_eq!(world.led(), (3, vec![4, 3]));
    assert_eq!(world.state().leader_epoch, LeaderEpoch(1));
}

#[tokio::test(start_paused = true)]
async fn replica_out_of_sync_is_not_elected() {
    let mut world = World::with_topic(1).await;
    world.set_isr(&[1]).await;

    world.stop(1).await;
    assert_eq!(world.led(), NO_LEADER);
    assert_eq!(world.read(STATE_PATH).await.unwrap()["isr"], json!([1]));

    world.start(1).await;
    assert_eq!(world.led(), (1, vec![1]));
}

#[tokio::test(start_paused = true)]
async fn unclean_election_follows_the_topics_setting() {
    let mut world = World::with_topic(2).await;
    world.set_isr(&[1, 2]).await;
    world.stop(2).await;
    world.stop(1).await;
    assert_eq!(world.led(), NO_LEADER);

    world.configure("unclean.leader.election.enable", "true").await;
    settle().await;

    assert_eq!((world.led(), world.eligible()), ((3, vec![3]), vec![]));
}

#[tokio::test(start_paused = true)]
async fn operator_can_force_an_unclean_election_which_takes_the_longest_log() {
    let mut world = World::with_topic(1).await;
    world.set_isr(&[1]).await;
    assert_eq!(elect(&world, ElectionKind::Unclean).await, Err(ErrorCode::ElectionNotNeeded));
    world.crash(1).await;
    world.publish(2, world.log_end(0, 5)).await;
    world.publish(3, world.log_end(0, 9)).await;

    assert_eq!(elect(&world, ElectionKind::Unclean).await, Ok(()));

    assert_eq!(world.led(), (3, vec![3]));
}

#[tokio::test(start_paused = true)]
async fn replica_dropped_below_min_isr_is_elected_when_the_last_in_sync_crashes() {
    let mut world = World::with_topic(2).await;
    world.set_isr(&[1, 3]).await;
    world.set_isr(&[1]).await;
    assert_eq!(world.eligible(), [3]);

    world.crash(1).await;

    assert_eq!((world.led(), world.eligible()), ((3, vec![3]), vec![1]));
}

#[tokio::test(start_paused = true)]
async fn last_replica_in_sync_is_not_presumed_complete_after_a_crash() {
    let mut world = World::with_topic(2).await;
    world.stop(3).await;
    world.stop(2).await;
    world.crash(1).await;

    world.start(1).await;
    assert_eq!((world.led(), world.eligible()), (NO_LEADER, vec![2]));

    world.start(2).await;
    assert_eq!(world.led(), (2, vec![2]));
}

#[tokio::test(start_paused = true)]
async fn eligibility_ends_when_the_isr_is_back_at_its_minimum() {
    let world = World::with_topic(2).await;
    world.set_isr(&[1]).await;
    assert_eq!(world.eligible(), [2, 3]);

    world.set_isr(&[1, 2]).await;

    assert_eq!(world.eligible(), [0; 0]);
    assert_eq!(world.list(&format!("/klamm/topics/{}", world.topic_id())).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn eligibility_is_cleared_when_min_isr_changes_even_if_it_changes_back_unseen() {
    let mut world = World::with_topic(2).await;
    world.set_isr(&[1]).await;
    world.kill_controller().await;

    world.configure("min.insync.replicas", "1").await;
    world.configure("min.insync.replicas", "2").await;
    world.kill(1).await;
    world.start_controller().await;
    settle().await;

    assert_eq!((world.led(), world.eligible()), (NO_LEADER, vec![1]));
}

#[tokio::test(start_paused = true)]
async fn min_isr_is_capped_at_the_number_of_replicas() {
    let world = World::with_topic(5).await;
    let as_the_leader_counts = IsrChange { min_isr: 3, ..world.isr_change(&[1, 2]) };

    world.brokers[&1].0.cluster.change_isr(as_the_leader_counts).await;
    settle().await;

    assert_eq!(world.eligible(), [3]);
}

#[tokio::test(start_paused = true)]
async fn after_a_power_cut_the_longest_log_leads_once_all_have_answered() {
    let mut world = World::with_topic(2).await;
    cut_power(&mut world).await;

    world.publish(1, world.log_end(0, 90)).await;
    world.publish(3, world.log_end(1, 40)).await;
    assert_eq!(world.led(), NO_LEADER);

    world.publish(2, world.log_end(1, 30)).await;
    assert_eq!(world.led(), (3, vec![3]));
}

/// All three die within one look of the controller. Only broker 3's log is in `incomplete`, if any is.
async fn cut_power_of_synced_brokers(world: &mut World, incomplete: &[PartitionId]) {
    world.kill_controller().await;
    world.kill_synced(1, &[]).await;
    world.kill_synced(2, &[]).await;
    world.kill_synced(3, incomplete).await;
    world.start_controller().await;
    settle().await;
}

#[tokio::test(start_paused = true)]
async fn any_member_of_the_last_isr_that_synced_leads_alone_after_a_power_cut() {
    for (min_isr, first_back) in [(1, 2), (1, 3), (2, 3)] {
        let mut world = World::with_topic(min_isr).await;
        let other_partition = (world.topic_id(), 1);
        cut_power_of_synced_brokers(&mut world, &[other_partition]).await;

        world.start(first_back).await;

        assert_eq!(world.led(), (first_back, vec![first_back]));
    }
}

#[tokio::test(start_paused = true)]
async fn replica_that_acknowledged_from_the_page_cache_does_not_lead_alone_after_a_power_cut() {
    let mut world = World::with_topic(1).await;
    let partition = (world.topic_id(), 0);
    cut_power_of_synced_brokers(&mut world, &[partition]).await;

    world.start(3).await;
    assert_eq!(world.led(), NO_LEADER);

    world.start(2).await;
    assert_eq!(world.led().0, 2);
}

#[tokio::test(start_paused = true)]
async fn journal_of_an_earlier_incarnation_does_not_make_a_replica_complete() {
    let mut world = World::with_topic(1).await;
    world.kill_synced(3, &[]).await;
    let old_copy_of_the_disk = world.last_runs[&3].clone();
    world.start(3).await;
    world.set_isr(&[1, 2, 3]).await;
    cut_power_of_synced_brokers(&mut world, &[]).await;

    world.last_runs.insert(3, old_copy_of_the_disk);
    world.start(3).await;

    assert_eq!(world.led(), NO_LEADER);
}

/// Broker 1 led epoch 2, of which the others have nothing. It was out of sync in epoch 3, when they
/// crashed.
async fn leader_after_crashes_without_broker_1(min_isr: usize, high_watermark: i64) -> i32 {
    let mut world = World::with_topic(min_isr).await;
    for id in [1, 2] {
        world.crash(id).await;
        world.start(id).await;
        world.set_isr(&[1, 2, 3]).await;
    }
    assert_eq!((world.led().0, world.state().leader_epoch), (1, LeaderEpoch(2)));
    world.crash(1).await;
    world.start(1).await;
    cut_power(&mut world).await;

    let mut later = world.log_end(2, 60);
    later.log_ends[0].high_watermark = Offset(high_watermark);
    world.publish(1, later).await;
    world.publish(2, world.log_end(0, 40)).await;
    world.publish(3, world.log_end(0, 50)).await;
    world.led().0
}

#[tokio::test(start_paused = true)]
async fn replica_out_of_sync_does_not_win_by_an_epoch_that_was_never_committed() {
    for min_isr in [1, 2] {
        assert_eq!(leader_after_crashes_without_broker_1(min_isr, 30).await, 3);
    }
}

#[tokio::test(start_paused = true)]
async fn replica_out_of_sync_wins_if_the_others_have_lost_committed_records() {
    for min_isr in [1, 2] {
        assert_eq!(leader_after_crashes_without_broker_1(min_isr, 51).await, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn follower_out_of_sync_beats_a_last_leader_that_has_lost_its_own_epoch() {
    let mut world = World::with_topic(1).await;
    world.crash(1).await;
    world.start(1).await;
    world.set_isr(&[2]).await;
    assert_eq!(world.state().leader_epoch, LeaderEpoch(1));
    cut_power(&mut world).await;

    world.publish(1, world.log_end(0, 30)).await;
    world.publish(2, world.log_end(0, 40)).await;
    world.publish(3, world.log_end(1, 60)).await;

    assert_eq!(world.led(), (3, vec![3]));
}

/// Broker 3 died in epoch 1, which broker 2 led. Broker 1 then led alone, and has lost both epochs.
async fn leader_after_a_loss_below(high_watermark: i64, follower_end: i64) -> i32 {
    let mut world = World::with_topic(1).await;
    world.crash(1).await;
    world.start(1).await;
    world.set_isr(&[1, 2, 3]).await;
    for id in [3, 2, 1] {
        world.crash(id).await;
    }
    for id in 1..=3 {
        world.start(id).await;
    }

    let mut damaged = world.log_end(0, 40);
    damaged.log_ends[0].high_watermark = Offset(high_watermark);
    world.publish(1, damaged).await;
    world.publish(2, world.log_end(0, 30)).await;
    world.publish(3, world.log_end(1, follower_end)).await;
    world.led().0
}

#[tokio::test(start_paused = true)]
async fn longer_log_beats_a_last_leader_that_knows_it_has_lost_committed_records() {
    assert_eq!(leader_after_a_loss_below(55, 60).await, 3);
    assert_eq!(leader_after_a_loss_below(55, 35).await, 1);
    assert_eq!(leader_after_a_loss_below(40, 60).await, 1);
}

#[tokio::test(start_paused = true)]
async fn followers_that_stop_or_die_leave_the_isr_within_the_epoch() {
    let mut world = World::with_topic(1).await;
    world.announce_stop(2).await;
    assert_eq!((world.led(), world.state().leader_epoch), ((1, vec![1, 3]), LeaderEpoch(0)));
    world.crash(3).await;
    world.start(3).await;
    assert_eq!((world.led(), world.state().leader_epoch), ((1, vec![1]), LeaderEpoch(0)));
}

#[tokio::test(start_paused = true)]
async fn emptied_log_beats_one_that_ends_at_the_same_offset() {
    let mut world = World::with_topic(2).await;
    cut_power(&mut world).await;

    world.publish(1, world.log_end(0, 53)).await;
    world.publish(2, world.log_end(1, 53)).await;
    world.publish(3, world.log_end(-1, 53)).await;

    assert_eq!(world.led().0, 3);
}

#[tokio::test(start_paused = true)]
async fn answer_to_an_earlier_leaderless_state_does_not_count() {
    let mut world = World::with_topic(2).await;
    let stale = world.log_end(0, 10);
    cut_power(&mut world).await;

    world.publish(1, stale).await;
    world.publish(2, world.log_end(0, 20)).await;
    world.publish(3, world.log_end(0, 20)).await;

    assert_eq!(world.led(), NO_LEADER);
}

#[tokio::test(start_paused = true)]
async fn only_replica_leads_again_at_once_after_a_crash() {
    let mut world = World::new(1).await;
    world.create(&[1], &[]).await;

    world.kill(1).await;
    world.start(1).await;

    assert_eq!(world.led(), (1, vec![1]));
    assert!(world.state().leader_epoch > LeaderEpoch(0));
}

#[tokio::test(start_paused = true)]
async fn stopping_leader_hands_over_and_leaves_the_isr() {
    let world = World::with_topic(1).await;
    assert!(!world.image().has_handed_over(BrokerId(1)));

    world.announce_stop(1).await;

    assert_eq!(world.led(), (2, vec![2, 3]));
    assert!(world.image().has_handed_over(BrokerId(1)));
}

#[tokio::test(start_paused = true)]
async fn stopping_broker_is_neither_let_into_the_isr_nor_elected() {
    let mut world = World::with_topic(3).await;
    world.announce_stop(2).await;
    assert_eq!((world.led(), world.eligible()), ((1, vec![1, 3]), vec![2]));

    let outcome = world.brokers[&1].0.cluster.change_isr(world.isr_change(&[1, 2, 3])).await;
    assert_eq!(outcome, IsrOutcome::Refused);

    world.crash(3).await;
    world.crash(1).await;
    assert_eq!(world.led(), NO_LEADER);
}

#[tokio::test(start_paused = true)]
async fn stopping_leader_with_no_successor_leads_until_it_leaves() {
    let world = World::with_topic(1).await;
    world.set_isr(&[1]).await;

    world.announce_stop(1).await;

    assert_eq!((world.led(), world.state().leader_epoch), ((1, vec![1]), LeaderEpoch(0)));
    assert!(world.image().has_handed_over(BrokerId(1)));
}

#[tokio::test(start_paused = true)]
async fn offline_replica_loses_leadership_and_cannot_rejoin() {
    let world = World::with_topic(1).await;

    world
        .publish(
            1,
            BrokerStatus { offline: vec![(world.topic_id(), 0)], ..BrokerStatus::default() },
        )
        .await;
    assert_eq!(world.led(), (2, vec![2, 3]));

    let outcome = world.brokers[&2].0.cluster.change_isr(world.isr_change(&[1, 2, 3])).await;
    assert_eq!(outcome, IsrOutcome::Refused);
}

#[tokio::test(start_paused = true)]
async fn preferred_leader_is_elected_on_request_once_it_is_in_sync() {
    let mut world = World::with_topic(1).await;
    assert_eq!(elect(&world, ElectionKind::Preferred).await, Err(ErrorCode::ElectionNotNeeded));
    world.crash(1).await;
    world.start(1).await;
    assert_eq!(
        elect(&world, ElectionKind::Preferred).await,
        Err(ErrorCode::PreferredLeaderNotAvailable)
    );
    world.set_isr(&[2, 3, 1]).await;

    let results = world.admin.elect_all_leaders(ElectionKind::Preferred, TIMEOUT).await.unwrap();

    assert_eq!(results, [(TopicPartition::new(TOPIC, 0), Ok(()))].into());
    assert_eq!((world.led().0, world.state().leader_epoch), (1, LeaderEpoch(2)));
}

#[tokio::test(start_paused = true)]
async fn leadership_returns_by_itself_only_if_rebalancing_is_enabled() {
    for (enabled, leader) in [("true", 1), ("false", 2)] {
        let mut world = World::with_settings(2, &[("auto.leader.rebalance.enable", enabled)]).await;
        world.create(&[1, 2], &[]).await;
        world.crash(1).await;
        world.start(1).await;
        world.set_isr(&[2, 1]).await;
        assert_eq!(world.led().0, 2);

        tokio::time::advance(Duration::from_secs(300)).await;
        settle().await;

        assert_eq!(world.led().0, leader);
    }
}
