use super::*;

#[tokio::test(start_paused = true)]
async fn every_end_bumps_the_epoch_and_the_markers_carry_it() {
    let (rig, first) = Rig::open(V2).await;

    assert_eq!(rig.end(first, V2, Commit).await, Ok(at(first, 1)));

    assert_eq!(rig.markers().await, [(0, at(first, 1), Commit), (1, at(first, 1), Commit)]);
    assert_eq!(rig.add(first, V2, &[0]).await, Err(ErrorCode::ProducerFenced));
}

#[tokio::test(start_paused = true)]
async fn a_retry_learns_the_new_epoch_even_from_a_new_coordinator() {
    let (mut rig, first) = Rig::open(V2).await;
    let second = rig.end(first, V2, Commit).await.unwrap();
    rig.fail_over().await;

    assert_eq!(rig.end(first, V2, Commit).await, Ok(second));
    assert_eq!(rig.end(first, V2, Abort).await, Err(ErrorCode::InvalidTxnState));
}

#[tokio::test(start_paused = true)]
async fn a_late_end_does_not_touch_the_next_transaction() {
    let (rig, first) = Rig::open(V2).await;
    let second = rig.end(first, V2, Abort).await.unwrap();
    rig.add(second, V2, &[0]).await.unwrap();

    assert_eq!(rig.end(first, V2, Abort).await, Err(ErrorCode::ProducerFenced));

    assert_eq!(rig.state(), State::Ongoing);
}

#[tokio::test(start_paused = true)]
async fn nothing_can_be_aborted_but_not_committed() {
    let rig = Rig::new();
    let first = rig.init(None).await.unwrap();
    assert_eq!(rig.end(first, V2, Commit).await, Err(ErrorCode::InvalidTxnState));

    assert_eq!(rig.end(first, V2, Abort).await, Ok(at(first, 1)));
    assert_eq!(rig.end(first, V2, Abort).await, Ok(at(first, 1)));
    assert_eq!(rig.end(at(first, 1), V2, Abort).await, Ok(at(first, 2)));

    assert_eq!(rig.markers().await, []);
}

#[tokio::test(start_paused = true)]
async fn the_last_epoch_ends_with_a_new_producer_id() {
    let (mut rig, last) = Rig::open_at_last_epoch(V2).await;

    let replaced = rig.end(last, V2, Commit).await.unwrap();

    assert_eq!(replaced, Producer::from_wire(1, 0));
    rig.fail_over().await;
    assert_eq!(rig.end(last, V2, Commit).await, Ok(replaced));
    assert_eq!(rig.markers().await[0], (0, at(last, i16::MAX), Commit));
    assert_eq!(rig.add(replaced, V2, &[0]).await, Ok(()));
    assert_eq!(rig.end(last, V2, Commit).await, Err(ErrorCode::InvalidProducerIdMapping));
}

#[tokio::test(start_paused = true)]
async fn after_a_timeout_a_commit_is_fenced_and_an_abort_carries_on() {
    let (rig, first) = Rig::open(V2).await;
    sleep(2 * TIMEOUT).await;

    assert_eq!(rig.end(first, V2, Commit).await, Err(ErrorCode::ProducerFenced));
    assert_eq!(rig.end(first, V2, Abort).await, Ok(at(first, 1)));
}

#[tokio::test(start_paused = true)]
async fn the_epoch_that_is_kept_for_fencing_is_never_used() {
    let (rig, last) = Rig::open_at_last_epoch(V2).await;
    sleep(2 * TIMEOUT).await;

    assert_eq!(rig.end(last, V2, Abort).await, Err(ErrorCode::ProducerFenced));
    assert_eq!(rig.add(at(last, i16::MAX), V2, &[0]).await, Err(ErrorCode::ProducerFenced));
    assert_eq!(rig.init(Some(last)).await, Ok(Producer::from_wire(1, 0)));
}

#[tokio::test(start_paused = true)]
async fn a_fenced_producer_is_not_told_that_its_successors_commit_was_its_own() {
    let (rig, old) = Rig::open(V2).await;
    let new = rig.init(Some(old)).await.unwrap();
    rig.add(new, Classic, &[0]).await.unwrap();
    rig.end(new, Classic, Commit).await.unwrap();

    assert_eq!(rig.end(old, V2, Commit).await, Err(ErrorCode::ProducerFenced));
}
