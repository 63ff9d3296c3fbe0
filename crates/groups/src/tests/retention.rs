use std::time::Duration;

use klamm_protocol::records::TxnOutcome;

use super::rig::*;

const CHECK: Duration = Duration::from_secs(1);
const RETENTION: Duration = Duration::from_secs(60);

fn rig() -> Rig {
    Rig::with(|config| {
        config.offsets_retention = RETENTION;
        config.offsets_retention_check_interval = CHECK;
    })
}

#[tokio::test(start_paused = true)]
async fn offsets_without_members_expire_one_by_one_and_then_their_group() {
    let rig = rig();
    rig.commit(OUTSIDER, PLAIN, at("old", 1)).unwrap();
    pass(CHECK).await;
    rig.commit(OUTSIDER, PLAIN, at("new", 1)).unwrap();
    let rig = rig.fail_over().await;
    pass(RETENTION - CHECK).await;
    assert_eq!((rig.offset("old"), rig.offset("new")), (None, Some(1)));
    pass(CHECK).await;
    assert_eq!(rig.state(), "Dead");
    assert_eq!(rig.fail_over().await.state(), "Dead");
}

#[tokio::test(start_paused = true)]
async fn a_subscribed_topics_offsets_age_only_once_the_group_is_empty() {
    let rig = rig();
    let [member] = rig.stable([newcomer().with_session_timeout_ms(1_000_000)]).await;
    for topic in ["t", "unsubscribed"] {
        rig.commit(caller(&member), PLAIN, at(topic, 1)).unwrap();
    }
    pass(2 * RETENTION).await;
    assert_eq!((rig.offset("t"), rig.offset("unsubscribed")), (Some(1), None));
    rig.leave(&member.member_id, None).unwrap();
    let rig = rig.fail_over().await;
    pass(RETENTION - CHECK).await;
    assert_eq!(rig.offset("t"), Some(1));
    rig.commit(OUTSIDER, PLAIN, at("reset", 1)).unwrap();
    pass(CHECK).await;
    assert_eq!((rig.offset("t"), rig.offset("reset")), (None, Some(1)));
}

#[tokio::test(start_paused = true)]
async fn an_old_clients_own_retention_replaces_the_brokers() {
    let rig = rig();
    rig.commit(
        OUTSIDER,
        CommitKind::Plain { retention: Some(2 * RETENTION), knows_member_epochs: true },
        at("t", 1),
    )
    .unwrap();
    let rig = rig.fail_over().await;
    pass(2 * RETENTION - CHECK).await;
    assert_eq!(rig.offset("t"), Some(1));
    pass(CHECK).await;
    assert_eq!(rig.offset("t"), None);
}

#[tokio::test(start_paused = true)]
async fn an_open_transaction_keeps_its_offset_and_its_group() {
    let rig = rig();
    rig.commit(OUTSIDER, PLAIN, at("t", 1)).unwrap();
    rig.commit(OUTSIDER, by(1), at("t", 2)).unwrap();
    pass(2 * RETENTION).await;
    assert_eq!(rig.offset("t"), Some(1));
    rig.end_transaction(1, TxnOutcome::Abort).unwrap();
    pass(CHECK).await;
    assert_eq!(rig.state(), "Dead");
}

#[tokio::test(start_paused = true)]
async fn a_group_that_nobody_came_back_to_is_dropped_even_after_a_refusal() {
    let rig = rig();
    rig.join_at(4, newcomer()).reply();
    pass(SESSION - CHECK).await;
    assert_eq!(rig.state(), "Empty 0");
    rig.log.refuse_appends(Some(NotEnoughReplicas));
    pass(3 * CHECK).await;
    assert_eq!(rig.state(), "Empty 0");
    rig.log.refuse_appends(None);
    pass(CHECK).await;
    assert_eq!(rig.state(), "Dead");
}

#[tokio::test(start_paused = true)]
async fn offsets_are_kept_for_the_minutes_that_are_set() {
    let settings =
        [("offsets.retention.minutes", "3"), ("offsets.retention.check.interval.ms", "1000")];
    let settings = settings.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
    let rig = Rig::with(|config| {
        *config = klamm_config::BrokerConfig::from_properties(&settings).unwrap()
    });
    rig.commit(OUTSIDER, PLAIN, at("t", 1)).unwrap();

    pass(Duration::from_secs(178)).await;
    assert_eq!(rig.offset("t"), Some(1));
    pass(Duration::from_secs(4)).await;
    assert_eq!(rig.offset("t"), None);
}
