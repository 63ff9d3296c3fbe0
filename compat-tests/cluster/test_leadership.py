"""Who leads a partition, and when it takes writes."""

import pytest

from harness.java import tool
from harness.wait import wait_until
from support.api import EARLIEST, Api, Error, fetch_request, fetch_topic, produce_request
from support.batches import batch, values_in
from support.groups import Group


def values(api, topic):
    return [record.value for record in api.read_all(topic)]


def test_first_assigned_replica_in_sync_takes_over_and_stale_clients_are_told(site):
    topic = site.create_topic([[1, 3, 2]])
    site.on(1).append(topic, batch(b"a"))
    old_epoch = site.api.partitions(topic)[0].leader_epoch

    site.kill(site.cluster.broker(1))

    site.wait_for_partition(topic, leader=3, isr={2, 3})
    site.api.wait_for_leaders(topic, 1)
    assert values(site.on(3), topic) == [b"a"]
    stale = site.on(3).call(fetch_request(fetch_topic(topic, {0: 0}, leader_epoch=old_epoch)))
    assert stale.responses[0].partitions[0].error_code == Error.FENCED_LEADER_EPOCH


@pytest.mark.klamm_only("Kafka on ZooKeeper does not name the leader")
def test_error_replies_name_the_leader_and_its_address(site):
    topic = site.create_topic([[1, 3]])
    state = site.api.partitions(topic)[0]

    produced = site.on(2).call(produce_request(topic, batch(b"a")))
    wanted = fetch_topic(topic, {0: 0}, site.api.topic(topic).topic_id)
    fetched = site.on(2).call(fetch_request(wanted, version=16))

    for response, reply in [
        (produced, produced.responses[0].partition_responses[0]),
        (fetched, fetched.responses[0].partitions[0]),
    ]:
        assert reply.error_code == Error.NOT_LEADER_OR_FOLLOWER
        assert (reply.current_leader.leader_id, reply.current_leader.leader_epoch) == (
            1,
            state.leader_epoch,
        )
        assert [f"{n.host}:{n.port}" for n in response.node_endpoints] == [site.on(1).address]


def test_controlled_shutdown_hands_over_before_the_broker_exits(site):
    topic = site.create_topic([[1, 2, 3]] * 10)

    with site.tree() as tree:
        site.cluster.broker(1).terminate()
        paths = [f"/brokers/topics/{topic}/partitions/{index}/state" for index in range(10)]
        states = [tree.read(path) for path in paths]
        handed_over = max(tree.client.exists(path).mzxid for path in paths)
        deregistered = tree.client.exists("/brokers/ids").pzxid
        assert not tree.exists("/brokers/ids/1")

    assert [(state["leader"], state["isr"]) for state in states] == [(2, [2, 3])] * 10
    assert handed_over < deregistered


def test_without_controlled_shutdown_leadership_moves_once_the_broker_has_gone(new_site):
    site = new_site(2, {"controlled.shutdown.enable": False})
    topic = site.create_topic([[1, 2]])

    site.stop(site.cluster.broker(1))

    site.wait_for_partition(topic, leader=2)
    with site.tree() as tree:
        moved = tree.client.exists(f"/brokers/topics/{topic}/partitions/0/state").mzxid
        assert moved > tree.client.exists("/brokers/ids").pzxid


def test_kafka_leader_election_restores_the_preferred_leader(new_site):
    site = new_site(settings={"auto.leader.rebalance.enable": False})
    topic = site.create_topic([[2, 1, 3]])
    site.cluster.broker(2).restart()
    site.wait_for_partition(topic, leader=1, isr={1, 2, 3})

    target = ["--bootstrap-server", site.cluster.bootstrap, "--topic", topic, "--partition", "0"]
    output = tool("kafka-leader-election", *target, "--election-type", "preferred")

    assert "Successfully completed leader election" in output
    site.wait_for_partition(topic, leader=2)
    assert "Valid replica already elected" in tool(
        "kafka-leader-election", *target, "--election-type", "preferred"
    )


def test_leadership_returns_to_the_preferred_replica_by_itself(new_site):
    site = new_site(2, {"leader.imbalance.check.interval.seconds": 1})
    topic = site.create_topic([[2, 1]])
    site.stop(site.cluster.broker(2))
    site.wait_for_partition(topic, leader=1)

    site.start(site.cluster.broker(2))

    site.wait_for_partition(topic, leader=2, isr={1, 2})


def test_lagging_follower_hides_records_until_it_leaves_the_isr(new_site):
    site = new_site(settings={"zookeeper.session.timeout.ms": 600_000})
    slow = next(broker for broker in site.cluster.brokers if broker is not site.controller())
    leader = site.controller().id
    topic = site.create_topic([[leader, slow.id]])

    slow.pause()
    site.on(leader).append(topic, batch(b"a"), acks=1)
    hidden = site.on(leader).fetch(topic)
    with site.tree() as tree:
        isr_afterwards = tree.read(f"/brokers/topics/{topic}/partitions/0/state")["isr"]
    assert values_in(hidden.records) == [] or isr_afterwards == [leader]

    site.wait_for_partition(topic, isr={leader})
    wait_until("the record to be visible", lambda: values(site.on(leader), topic))
    slow.resume()
    site.check_replicas_identical(topic)


def test_acks_all_is_refused_below_min_isr(site):
    topic = site.create_topic([[1, 2]], min_insync_replicas=2)
    site.stop(site.cluster.broker(2))
    site.wait_for_partition(topic, isr={1})

    assert site.on(1).produce(topic, batch(b"refused")).error_code == Error.NOT_ENOUGH_REPLICAS
    site.on(1).append(topic, batch(b"risky"), acks=1)

    site.start(site.cluster.broker(2))
    site.wait_in_sync(topic)
    site.on(1).append(topic, batch(b"safe"))
    assert values(site.on(1), topic) == [b"risky", b"safe"]


@pytest.mark.parametrize("consent", ["setting", "tool"])
def test_replica_that_fell_behind_leads_only_with_consent(site, consent):
    topic, witness = site.create_topic([[1, 2]]), site.create_topic([[2]])
    ahead, behind = site.cluster.broker(1), site.cluster.broker(2)
    site.on(1).append(topic, batch(b"shared"))
    site.stop(behind)
    site.on(1).append(topic, batch(b"lost"))
    site.stop(ahead)
    site.start(behind)
    # Once the witness has its leader back, the controller has considered broker 2.
    site.wait_for_partition(witness, leader=2)
    assert site.api.partitions(topic)[0].leader_id == -1

    if consent == "setting":
        with site.tree() as tree:
            tree.configure(topic, {"unclean.leader.election.enable": "true"})
    else:
        target = ["--bootstrap-server", behind.address, "--topic", topic, "--partition", "0"]
        tool("kafka-leader-election", *target, "--election-type", "unclean")

    site.wait_for_partition(topic, leader=2)
    site.api.wait_for_leaders(topic, 1)
    site.on(2).append(topic, batch(b"instead"))
    site.start(ahead)
    site.check_replicas_identical(topic)
    assert values_in(site.stored(1, topic)) == [b"shared", b"instead"]


def test_follower_behind_the_leaders_log_start_catches_up(new_site):
    prompt = {"log.retention.check.interval.ms": 200, "log.initial.task.delay.ms": 0}
    site = new_site(2, prompt)
    topic = site.create_topic([[1, 2]], segment_bytes=2**20, retention_bytes=2**20)
    site.on(1).append(topic, batch(b"early"))
    site.stop(site.cluster.broker(2))
    for _ in range(5):
        site.on(1).append(topic, batch(bytes(600_000)))
    wait_until("retention", lambda: site.on(1).offset(topic, EARLIEST).offset == 4)

    site.start(site.cluster.broker(2))

    site.check_replicas_identical(topic)


def test_producer_ids_are_unique_across_brokers_and_restarts(site):
    def ask_everyone():
        return [Api(b.address).new_producer()[0] for b in site.cluster.brokers for _ in range(5)]

    ids = ask_everyone()
    site.controller().restart()
    ids += ask_everyone()

    assert len(set(ids)) == 30


def test_group_moves_with_its_partition_and_the_old_coordinator_says_so(site):
    topic, group = site.create_topic(), Group(site.api)
    member = group.settle()
    identity = {"member_id": member.member_id, "generation_id_or_member_epoch": 1}
    assert group.commit(topic, 42, **identity) == Error.NONE
    former = site.coordinator(group.name)

    site.stop(former)
    moved = Group(site.api, group.name)
    site.start(former)

    assert moved.committed(topic).committed_offset == 42
    assert moved.heartbeat(member) == Error.NONE
    assert group.heartbeat(member) == Error.NOT_COORDINATOR
