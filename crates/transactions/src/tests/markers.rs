use tokio::time::Instant;

use super::*;
use crate::coordinator::MARKER_WAIT;

#[tokio::test(start_paused = true)]
async fn no_marker_leaves_before_its_decision_is_committed() {
    let (rig, producer) = Rig::open(Classic).await;
    rig.log.hold_commits(true);

    let ended = rig.end(producer, Classic, Commit).await;

    assert_eq!(ended, Err(ErrorCode::CoordinatorNotAvailable));
    assert_eq!(rig.markers().await, []);
    rig.log.hold_commits(false);
    assert_eq!(rig.markers().await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_decision_that_is_lost_with_its_coordinator_leaves_no_marker() {
    let (mut rig, producer) = Rig::open(Classic).await;
    let follower = rig.log.successor();
    rig.log.hold_commits(true);
    rig.end(producer, Classic, Commit).await.unwrap_err();

    rig.fail_over_to(follower).await;

    assert_eq!(rig.markers().await, []);
    assert_eq!(rig.end(producer, Classic, Abort).await, Ok(producer));
}

#[tokio::test(start_paused = true)]
async fn the_next_transaction_waits_for_the_markers_instead_of_backing_off() {
    let (rig, producer) = Rig::open(Classic).await;
    rig.end(producer, Classic, Commit).await.unwrap();
    assert_eq!(rig.state(), State::Prepare(Commit));

    assert_eq!(rig.add(producer, Classic, &[2]).await, Ok(()));

    assert_eq!(rig.cluster.written.lock().len(), 2);
    assert_eq!(rig.transaction().unwrap().partitions, [partition(2)].into());
}

#[tokio::test(start_paused = true)]
async fn markers_that_are_stuck_hold_up_requests_only_at_first() {
    let (rig, producer) = Rig::open(Classic).await;
    rig.cluster.relocate(1, Location::Unavailable);
    rig.end(producer, Classic, Commit).await.unwrap();
    let decided = Instant::now();

    for _ in 0..3 {
        assert_eq!(rig.add(producer, Classic, &[2]).await, Err(ErrorCode::ConcurrentTransactions));
    }

    assert_eq!(decided.elapsed(), MARKER_WAIT);
}

#[tokio::test(start_paused = true)]
async fn a_marker_follows_its_partitions_leader_and_the_others_are_not_sent_again() {
    let (rig, producer) = Rig::open(Classic).await;
    rig.cluster.refuse(1, ErrorCode::NotLeaderOrFollower);
    rig.end(producer, Classic, Commit).await.unwrap();
    sleep(A_WHILE).await;

    rig.cluster.relocate(1, Location::At(BrokerId(7)));
    sleep(A_WHILE).await;

    let leaders: Vec<_> = rig.cluster.written.lock().iter().map(|it| it.leader.0).collect();
    assert_eq!(leaders, [0, 7]);
    assert_eq!(rig.state(), State::Complete(Commit));
}

#[tokio::test(start_paused = true)]
async fn partitions_that_are_deleted_or_past_the_epoch_need_no_marker() {
    let (rig, producer) = Rig::open(Classic).await;
    rig.cluster.relocate(0, Location::Deleted);
    rig.cluster.refuse(1, ErrorCode::InvalidProducerEpoch);

    rig.end(producer, Classic, Commit).await.unwrap();

    assert_eq!(rig.markers().await, []);
    assert_eq!(rig.state(), State::Complete(Commit));
}

#[tokio::test(start_paused = true)]
async fn a_fenced_coordinator_completes_nothing_and_its_successor_finishes() {
    let (mut rig, producer) = Rig::open(Classic).await;
    rig.cluster.refuse(1, ErrorCode::TransactionCoordinatorFenced);
    rig.end(producer, Classic, Commit).await.unwrap();
    assert_eq!(rig.markers().await.len(), 1);
    assert_eq!(rig.state(), State::Prepare(Commit));

    rig.fail_over().await;
    rig.cluster.heal();
    sleep(A_WHILE).await;

    let written = rig.cluster.written.lock().clone();
    let written: Vec<_> = written.iter().map(|it| (it.partition, it.coordinator_epoch)).collect();
    assert_eq!(written, [(0, 1), (1, 1)]);
    assert_eq!(rig.state(), State::Complete(Commit));
}

#[tokio::test(start_paused = true)]
async fn a_coordinator_that_resigns_stops_writing_and_releases_its_waiters() {
    let (rig, producer) = Rig::open(Classic).await;
    rig.end(producer, Classic, Commit).await.unwrap();

    let (added, ()) = tokio::join!(rig.add(producer, Classic, &[0]), async { rig.resign(0) });

    assert_eq!(added, Err(ErrorCode::NotCoordinator));
    assert_eq!(rig.markers().await, []);
}

#[tokio::test(start_paused = true)]
async fn a_refused_completion_is_written_later_without_new_markers() {
    let (rig, producer) = Rig::open(Classic).await;
    rig.end(producer, Classic, Commit).await.unwrap();
    rig.log.refuse_appends(Some(ErrorCode::NotEnoughReplicas));
    assert_eq!(rig.markers().await.len(), 2);
    assert_eq!(rig.state(), State::Prepare(Commit));

    rig.log.refuse_appends(None);

    assert_eq!(rig.markers().await, []);
    assert_eq!(rig.state(), State::Complete(Commit));
}
