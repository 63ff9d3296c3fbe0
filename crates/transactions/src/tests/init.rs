use super::*;

#[tokio::test(start_paused = true)]
async fn each_new_producer_gets_the_next_epoch_of_the_same_id() {
    let mut rig = Rig::new();
    let first = rig.init(None).await.unwrap();
    assert_eq!(first.epoch, ProducerEpoch(0));
    assert_eq!(rig.init(None).await, Ok(at(first, 1)));
    rig.fail_over().await;
    assert_eq!(rig.init(None).await, Ok(at(first, 2)));
    assert_ne!(rig.init_producer("other", TIMEOUT, None).await.unwrap().id, first.id);
}

#[tokio::test(start_paused = true)]
async fn bad_ids_and_timeouts_are_refused() {
    let rig = Rig::new();
    for id in [String::new(), "x".repeat(32768)] {
        assert_eq!(rig.init_producer(&id, TIMEOUT, None).await, Err(ErrorCode::InvalidRequest));
    }
    for timeout in [0, 900_001].map(Duration::from_millis) {
        let refusal = Err(ErrorCode::InvalidTransactionTimeout);
        assert_eq!(rig.init_producer(ID, timeout, None).await, refusal);
    }
    assert!(rig.log.batches().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_new_producer_aborts_the_open_transaction_without_having_to_retry() {
    let (rig, old) = Rig::open(Classic).await;

    assert_eq!(rig.init(None).await, Ok(at(old, 2)));

    assert_eq!(rig.markers().await, [(0, at(old, 1), Abort), (1, at(old, 1), Abort)]);
    assert_eq!(rig.end(old, Classic, Commit).await, Err(ErrorCode::ProducerFenced));
    assert_eq!(rig.init(Some(old)).await, Err(ErrorCode::ProducerFenced));
}

#[tokio::test(start_paused = true)]
async fn a_producer_stays_fenced_while_its_successor_waits_for_the_abort() {
    let (rig, old) = Rig::open(Classic).await;
    rig.cluster.refuse(1, ErrorCode::NotEnoughReplicas);
    assert_eq!(rig.init(None).await, Err(ErrorCode::ConcurrentTransactions));

    rig.cluster.heal();
    sleep(A_WHILE).await;

    assert_eq!(rig.init(Some(old)).await, Err(ErrorCode::ProducerFenced));
    assert_eq!(rig.init(None).await, Ok(at(old, 2)));
}

#[tokio::test(start_paused = true)]
async fn a_producer_bumps_its_own_epoch_once_however_often_it_asks() {
    let (rig, producer) = Rig::open(Classic).await;
    for _ in 0..2 {
        assert_eq!(rig.init(Some(producer)).await, Ok(at(producer, 1)));
    }
    assert_eq!(rig.markers().await.len(), 2);
    assert_eq!(rig.init(Some(at(producer, 1))).await, Ok(at(producer, 2)));
    assert_eq!(rig.init(Some(producer)).await, Err(ErrorCode::ProducerFenced));
}

#[tokio::test(start_paused = true)]
async fn a_stale_claim_does_not_abort_the_current_transaction() {
    let rig = Rig::new();
    let old = rig.init(None).await.unwrap();
    let new = rig.init(Some(old)).await.unwrap();
    rig.add(new, Classic, &[0]).await.unwrap();

    assert_eq!(rig.init(Some(old)).await, Err(ErrorCode::ProducerFenced));

    assert_eq!(rig.state(), State::Ongoing);
}

#[tokio::test(start_paused = true)]
async fn a_producer_whose_id_is_unknown_starts_anew() {
    let granted = Rig::new().init(Some(Producer::from_wire(77, 5))).await;
    assert_eq!(granted, Ok(Producer::from_wire(0, 0)));
}

#[tokio::test(start_paused = true)]
async fn an_id_whose_epochs_have_run_out_is_replaced_once() {
    let (rig, last) = Rig::open_at_last_epoch(Classic).await;

    let replaced = rig.init(Some(last)).await.unwrap();

    assert_eq!(replaced, Producer::from_wire(1, 0));
    assert_eq!(rig.markers().await[0], (0, at(last, i16::MAX), Abort));
    assert_eq!(rig.init(Some(last)).await, Ok(replaced));
}

#[tokio::test(start_paused = true)]
async fn only_an_idle_id_expires() {
    let mut config = BrokerConfig::default();
    (
        config.transactional_id_expiration,
        config.transaction_remove_expired_transaction_cleanup_interval,
    ) = (TIMEOUT / 2, A_WHILE);
    let mut rig = Rig::with(&config);
    rig.add(rig.init(None).await.unwrap(), Classic, &[0]).await.unwrap();
    rig.init_producer("idle", TIMEOUT, None).await.unwrap();
    sleep(TIMEOUT / 2 - A_WHILE).await;
    assert!(rig.describe("idle").await.is_ok());

    sleep(2 * A_WHILE).await;

    rig.fail_over().await;
    assert_eq!(rig.describe("idle").await, Err(ErrorCode::TransactionalIdNotFound));
    assert_eq!(rig.state(), State::Ongoing);
}
