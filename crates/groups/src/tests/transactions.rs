use klamm_protocol::records::TxnOutcome;

use super::rig::*;

#[tokio::test(start_paused = true)]
async fn a_transactions_offset_is_pending_until_its_marker_even_across_a_move() {
    for (outcome, after) in [(TxnOutcome::Commit, 2), (TxnOutcome::Abort, 1)] {
        let rig = Rig::new();
        rig.commit(OUTSIDER, PLAIN, at("t", 1)).unwrap();
        rig.commit(OUTSIDER, by(7), at("t", 2)).unwrap();
        let rig = rig.fail_over().await;
        rig.end_transaction(8, TxnOutcome::Commit).unwrap();
        assert_eq!(rig.offset("t"), Some(1));
        assert_eq!(rig.fetch("t", Isolation::Stable), Err(UnstableOffsetCommit));
        assert_eq!(rig.fetch("other", Isolation::Stable), Ok(None));
        rig.end_transaction(7, outcome).unwrap();
        assert_eq!(rig.fetch("t", Isolation::Stable), Ok(Some(after)));
        assert_eq!(rig.fail_over().await.fetch("t", Isolation::Stable), Ok(Some(after)));
    }
}

#[tokio::test(start_paused = true)]
async fn the_offset_written_last_wins_whichever_commits_last() {
    let rig = Rig::new();
    rig.commit(OUTSIDER, by(1), at("t", 10)).unwrap();
    rig.commit(OUTSIDER, by(2), at("t", 5)).unwrap();
    rig.end_transaction(2, TxnOutcome::Commit).unwrap();
    assert_eq!(rig.fetch("t", Isolation::Stable), Err(UnstableOffsetCommit));
    rig.end_transaction(1, TxnOutcome::Commit).unwrap();
    assert_eq!(rig.fetch("t", Isolation::Stable), Ok(Some(5)));
}

#[tokio::test(start_paused = true)]
async fn a_producer_is_fenced_with_the_member_that_it_names() {
    let rig = Rig::new();
    let [member] = rig.joined([newcomer()]).await;
    let own = caller(&member);
    for (caller, outcome) in [
        (own, Ok(())),
        (OUTSIDER, Ok(())),
        (Caller { generation: 0, ..own }, Err(IllegalGeneration)),
        (Caller { member_id: "stranger", ..own }, Err(UnknownMemberId)),
        (Caller { group_id: "", ..OUTSIDER }, Err(InvalidGroupId)),
    ] {
        assert_eq!(rig.commit(caller, by(1), at("t", 1)), outcome);
    }
}

#[tokio::test(start_paused = true)]
async fn a_marker_does_not_bring_back_a_deleted_offset() {
    let deletions: [fn(&Rig); 3] = [
        |rig| rig.delete_offset("t").unwrap(),
        |rig| now(rig.groups.delete_group("g")).unwrap(),
        |rig| rig.delete_topic("t"),
    ];
    for delete in deletions {
        let rig = Rig::new();
        rig.commit(OUTSIDER, by(1), at("t", 1)).unwrap();
        delete(&rig);
        rig.end_transaction(1, TxnOutcome::Commit).unwrap();
        assert_eq!(rig.fetch("t", Isolation::Stable), Ok(None));
    }
}

#[tokio::test(start_paused = true)]
async fn a_marker_that_the_log_refuses_ends_nothing() {
    let rig = Rig::new();
    rig.commit(OUTSIDER, by(1), at("t", 1)).unwrap();
    rig.log.refuse_appends(Some(TransactionCoordinatorFenced));
    assert_eq!(rig.end_transaction(1, TxnOutcome::Commit), Err(TransactionCoordinatorFenced));
    assert_eq!(rig.fetch("t", Isolation::Stable), Err(UnstableOffsetCommit));
}
