use klamm_protocol::messages::ListTransactionsRequest;

use super::*;

async fn list(rig: &Rig, request: ListTransactionsRequest) -> Result<Vec<String>, ErrorCode> {
    let listed = rig.list(&request).await?.transaction_states;
    Ok(listed.iter().map(|it| it.transactional_id.to_string()).collect())
}

#[tokio::test(start_paused = true)]
async fn a_transaction_is_described_with_its_partitions_by_topic() {
    let (rig, producer) = Rig::open(Classic).await;
    rig.add_partitions(ID, producer, Classic, &[TopicPartition::new("other", 4)]).await.unwrap();

    let described = rig.describe(ID).await.unwrap();

    assert_eq!(described.transaction_state.as_str(), "Ongoing");
    assert_eq!(described.transaction_start_time_ms, RuntimeClock::START.0);
    let topics: Vec<_> =
        described.topics.iter().map(|it| (&**it.topic, &it.partitions[..])).collect();
    assert_eq!(topics, [("other", &[4][..]), ("topic", &[0, 1])]);
}

#[tokio::test(start_paused = true)]
async fn every_filter_narrows_the_list() {
    let (rig, producer) = Rig::open(Classic).await;
    sleep(A_WHILE).await;
    let young = rig.init_producer("payments", TIMEOUT, None).await.unwrap();
    rig.add_partitions("payments", young, Classic, &[]).await.unwrap();
    rig.end_transaction("payments", young, Classic, Commit).await.unwrap();
    let all = ListTransactionsRequest::default;
    assert_eq!(list(&rig, all()).await.unwrap(), [ID, "payments"]);

    for request in [
        all().with_state_filters(vec!["Ongoing".into(), "Dead".into()]),
        all().with_producer_id_filters(vec![producer.id.0.into()]),
        all().with_duration_filter(1000),
        all().with_transactional_id_pattern(Some("pay|ord.*".into())),
        all().with_transactional_id_pattern(Some(r"\Qord\E.*".into())),
    ] {
        assert_eq!(list(&rig, request).await.unwrap(), [ID]);
    }
}

#[tokio::test(start_paused = true)]
async fn unknown_states_are_named_and_match_nothing() {
    let (rig, _) = Rig::open(Classic).await;
    let states = vec!["ongoing".into(), "PrepareEpochFence".into()];

    let request = ListTransactionsRequest::default().with_state_filters(states);
    let reply = rig.list(&request).await.unwrap();

    assert_eq!(reply.unknown_state_filters, request.state_filters[..1]);
    assert_eq!(reply.transaction_states, []);
}

#[tokio::test(start_paused = true)]
async fn broken_and_huge_patterns_are_refused() {
    for pattern in ["a)|(b".to_owned(), "(a{1000}){1000}".to_owned(), "a".repeat(1025)] {
        let request =
            ListTransactionsRequest::default().with_transactional_id_pattern(Some(pattern.into()));
        assert_eq!(list(&Rig::new(), request).await, Err(ErrorCode::InvalidRegularExpression));
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_is_listed_while_a_partition_loads() {
    let (mut rig, _) = Rig::open(Classic).await;
    let log = rig.log.successor();
    log.hold_reads(true);
    rig.fail_over_to(log).await;

    let listed = list(&rig, ListTransactionsRequest::default()).await;

    assert_eq!(listed, Err(ErrorCode::CoordinatorLoadInProgress));
}
