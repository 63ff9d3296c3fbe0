use super::*;

#[tokio::test(start_paused = true)]
async fn every_added_partition_gets_the_outcome_and_the_epoch_stays() {
    for outcome in [Commit, Abort] {
        let (rig, producer) = Rig::open(Classic).await;
        rig.add(producer, Classic, &[1, 2]).await.unwrap();

        assert_eq!(rig.end(producer, Classic, outcome).await, Ok(producer));

        assert_eq!(rig.markers().await, [0, 1, 2].map(|index| (index, producer, outcome)));
        assert_eq!(rig.state(), State::Complete(outcome));
    }
}

#[tokio::test(start_paused = true)]
async fn adding_a_partition_again_writes_nothing() {
    let (rig, producer) = Rig::open(Classic).await;
    let before = rig.log.batches().len();
    rig.add(producer, Classic, &[1]).await.unwrap();
    assert_eq!(rig.log.batches().len(), before);
}

#[tokio::test(start_paused = true)]
async fn only_the_current_producer_is_served() {
    let (rig, producer) = Rig::open(Classic).await;
    let stranger = Producer::from_wire(9, 0);
    for (who, code) in [
        (at(producer, 1), ErrorCode::ProducerFenced),
        (stranger, ErrorCode::InvalidProducerIdMapping),
    ] {
        assert_eq!(rig.add(who, Classic, &[2]).await, Err(code));
        assert_eq!(rig.end(who, Classic, Abort).await, Err(code));
        assert_eq!(rig.verify_partitions(ID, who, &[partition(0)]).await, [Err(code)]);
    }
    let unknown = rig.add_partitions("unknown", producer, Classic, &[partition(0)]).await;
    assert_eq!(unknown, Err(ErrorCode::InvalidProducerIdMapping));
}

#[tokio::test(start_paused = true)]
async fn an_end_can_be_repeated_but_not_reversed() {
    let (rig, producer) = Rig::open(Classic).await;
    rig.end(producer, Classic, Commit).await.unwrap();

    assert_eq!(rig.end(producer, Classic, Commit).await, Ok(producer));
    assert_eq!(rig.end(producer, Classic, Abort).await, Err(ErrorCode::InvalidTxnState));

    assert_eq!(rig.markers().await.len(), 2);
    let next = rig.init(None).await.unwrap();
    assert_eq!(rig.end(next, Classic, Abort).await, Err(ErrorCode::InvalidTxnState));
}

#[tokio::test(start_paused = true)]
async fn only_partitions_of_the_open_transaction_are_verified() {
    let (rig, producer) = Rig::open(Classic).await;
    let (asked, absent) = ([partition(1), partition(2)], Err(ErrorCode::TransactionAbortable));
    assert_eq!(rig.verify_partitions(ID, producer, &asked).await, [Ok(()), absent]);

    rig.end(producer, Classic, Commit).await.unwrap();

    assert_eq!(rig.verify_partitions(ID, producer, &asked).await, [absent, absent]);
}

#[tokio::test(start_paused = true)]
async fn a_transaction_times_out_from_its_start_even_across_a_failover() {
    let (mut rig, producer) = Rig::open(Classic).await;
    sleep(TIMEOUT - A_WHILE).await;
    rig.add(producer, Classic, &[2]).await.unwrap();
    rig.fail_over().await;
    assert_eq!(rig.state(), State::Ongoing);

    sleep(Duration::from_secs(10)).await;

    assert_eq!(rig.markers().await, [0, 1, 2].map(|index| (index, at(producer, 1), Abort)));
    assert_eq!(rig.end(producer, Classic, Commit).await, Err(ErrorCode::ProducerFenced));
    assert_eq!(rig.init(Some(producer)).await, Ok(at(producer, 1)));
}

#[tokio::test(start_paused = true)]
async fn an_abort_that_the_log_refuses_is_made_later() {
    let (rig, _) = Rig::open(Classic).await;
    rig.log.refuse_appends(Some(ErrorCode::NotEnoughReplicas));
    sleep(2 * TIMEOUT).await;
    assert_eq!(rig.state(), State::Ongoing);

    rig.log.refuse_appends(None);

    assert_eq!(rig.markers().await.len(), 2);
    assert_eq!(rig.state(), State::Complete(Abort));
}
