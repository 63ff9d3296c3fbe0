use super::*;

fn topics_of(member: &Consumer) -> String {
    member.assigned.iter().map(|&(topic, _)| topic).collect()
}

fn matching(regex: &'static str) -> Consumer {
    Consumer { regex: Some(regex), ..Consumer::of("m", "") }
}

#[tokio::test(start_paused = true)]
async fn a_group_follows_topics_that_come_grow_and_go() {
    let (rig, mut member) = (Rig::new(), Consumer::of("m", "tu"));
    for (sizes, expected) in [
        (&[][..], ""),
        (&[('t', 1)], "t"),
        (&[('t', 2), ('u', 1), ('v', 1)], "ttu"),
        (&[('u', 1)], "u"),
    ] {
        rig.set_topics(sizes, Duration::ZERO);
        member.beat(&rig).await.unwrap();
        assert_eq!(topics_of(&member), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_regex_follows_the_topics_that_its_member_may_see() {
    let rig = Rig::new().with_topics(&[('a', 1), ('t', 1), ('x', 1)]);
    let mut member = matching("[t-z]");
    member.beat(&rig).await.unwrap();
    assert_eq!(topics_of(&member), "t");

    let rig = rig.fail_over().await.with_topics(&[('t', 1), ('u', 1)]);
    member.regex = None;
    member.beat(&rig).await.unwrap();
    assert_eq!(topics_of(&member), "tu");

    member.regex = Some("");
    member.beat(&rig).await.unwrap();
    assert_eq!(topics_of(&member), "");
}

#[tokio::test(start_paused = true)]
async fn a_regex_matches_whole_names_and_may_quote() {
    for (regex, expected) in [("t|", "t"), ("u*", "u"), (r"\Q.\E|\Qu", "u"), (r"\w{1,249}", "tu")] {
        let (rig, mut member) = (Rig::new().with_topics(&[('t', 1), ('u', 1)]), matching(regex));
        member.beat(&rig).await.unwrap();
        assert_eq!(topics_of(&member), expected, "{regex}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_or_huge_regex_is_refused_and_creates_no_group() {
    let rig = Rig::new();
    for regex in ["[", "a)|(b", r"(?iu)\pL", "((a{1000}){1000}){1000}", "a".repeat(32_001).leak()] {
        assert_eq!(matching(regex).beat(&rig).await, Err(InvalidRegularExpression));
    }
    assert_eq!(rig.consumer_group(), Err(GroupIdNotFound));
}

#[tokio::test(start_paused = true)]
async fn the_assignor_is_the_one_that_members_ask_for() {
    let rig = Rig::new();
    let asking = |name| Consumer::of("m", "t").request().with_server_assignor(Some(text(name)));
    assert_eq!(rig.send(asking("sticky")).await, Err(UnsupportedAssignor));
    rig.send(asking("range")).await.unwrap();
    assert_eq!(rig.consumer_group().unwrap().assignor_name.as_str(), "range");
}

#[tokio::test(start_paused = true)]
async fn a_revocation_waits_for_a_heartbeat_that_keeps_its_subscription() {
    for assignment_interval in [Duration::ZERO, Duration::from_secs(10)] {
        let (rig, mut member) = (Rig::new(), Consumer::of("m", "t"));
        rig.set_topics(&[('t', 1), ('u', 1), ('v', 1)], assignment_interval);
        member.beat(&rig).await.unwrap();

        for topics in ["u", "v"] {
            member.topics = topics.into();
            let reply = rig.send(member.request()).await.unwrap();
            assert_eq!(reply.assignment.unwrap().topic_partitions[0].topic_id, id_of('t'));
            assert_eq!(reply.heartbeat_interval_ms, 100);
        }

        let bare = member.request().with_subscribed_topic_names(None).with_topic_partitions(None);
        let reply = rig.send(bare).await.unwrap();
        assert_eq!(reply.assignment.unwrap().topic_partitions, []);
        assert_eq!(reply.heartbeat_interval_ms, 5000);
    }
}
