"""Containers that name KRaft's voters. They share one network, as with `network_mode: host`."""

import os
import re
from pathlib import Path
from signal import SIGKILL, SIGTERM

import pytest

from harness.process import ProgramFailed, run
from harness.wait import wait_until
from support.container_clients import certified
from support.quorum import (
    CLUSTER_ID,
    DATA,
    address,
    brokers_of,
    start_together,
    variables_of,
    voters,
)

AUTHORIZER = {
    "KAFKA_AUTHORIZER_CLASS_NAME": "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
}
WITH_LOGIN = {
    "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": "PLAINTEXT:PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
    "KAFKA_SASL_MECHANISM_CONTROLLER_PROTOCOL": "PLAIN",
}


def account(user, password):
    module = "org.apache.kafka.common.security.plain.PlainLoginModule required"
    known = 'user_node="node-secret" user_other="other-secret"'
    text = f'{module} username="{user}" password="{password}" {known};'
    return WITH_LOGIN | {"KAFKA_LISTENER_NAME_CONTROLLER_PLAIN_SASL_JAAS_CONFIG": text}


@pytest.fixture
def node(container):
    def make(number, roles, voting, variables=None):
        own = variables_of(number, roles, voting) | {"KAFKA_BROKER_SESSION_TIMEOUT_MS": "4000"}
        return container(own | (variables or {})).with_java()

    return make


def logs(node, text):
    wait_until(f"{text!r} (see {node.log})", lambda: node.check_running() or text in node.output())


def is_gone(pid):
    try:
        return "zombie" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True


def test_a_lone_voter_has_no_jvm_until_a_broker_joins_and_keeps_its_records(node):
    lone = node(1, "broker,controller", [1]).start()
    lone.produce(["alone"], address(1))
    lone.run("bash", "-c", ": </dev/tcp/localhost/9193")
    assert lone.children() == []

    joined = node(2, "broker", [1]).start()

    wait_until("both brokers", lambda: brokers_of(joined, 2) == [1, 2])
    joined.produce(["together"], address(2))
    assert joined.consume(address(2)) == ["alone", "together"]
    assert (len(lone.children()), joined.children()) == (1, [])
    environment = [f"{name}={text}" for name, text in joined.variables.items()]
    exported = joined.run("env", *environment, "/klamm", "metadata", "export", "--container")
    assert "/brokers/topics/events" in exported
    assert (joined.stop(), lone.stop()) == (0, 0)
    assert lone.start().consume(address(1)) == ["alone", "together"]


def test_a_single_node_grows_to_three_voters_that_outlive_any_one(node):
    first = node(1, "broker,controller", [1]).start()
    first.produce(["alone"], address(1))
    first.stop()
    first.variables["KAFKA_CONTROLLER_QUORUM_VOTERS"] = voters(1, 2, 3)
    second, third = (node(number, "broker,controller", [3, 2, 1]) for number in [2, 3])
    start_together(third, second, first)
    assert third.consume(address(3)) == ["alone"]
    (jvm,) = third.children()

    third.stop(SIGKILL)

    wait_until("its JVM to end", lambda: is_gone(jvm))
    wait_until("two brokers", lambda: brokers_of(second, 2) == [1, 2])
    second.run("/klamm", "topics", f"--bootstrap-server={address(2)}", "--create", "--topic=later")
    assert "later" in third.start().partitions(address(3))
    for each in [first, second, third]:
        each.send(SIGTERM)
    assert [each.wait() for each in [first, second, third]] == [0, 0, 0]


def test_new_voters_wait_until_a_lone_voter_has_their_list(node):
    first = node(1, "broker,controller", [1]).start()
    first.produce(["alone"], address(1))
    second, third = (node(number, "broker,controller", [1, 2, 3]) for number in [2, 3])
    third.lay_out().path("/formatting").write_text("node.id=3\nlog.dirs=" + DATA)
    third.run("/usr/bin/kafka-storage", "format", f"-t{CLUSTER_ID}", "-c/formatting")
    second.launch()
    third.launch()
    logs(first, "list different voters")
    logs(third, "Waiting for the voters that have the cluster's metadata")
    assert first.children() == []

    first.stop()
    first.variables["KAFKA_CONTROLLER_QUORUM_VOTERS"] = voters(1, 2, 3)
    first.start()

    assert third.wait_serving().consume(address(3)) == ["alone"]


def test_a_lone_voter_that_is_listed_on_loopback_is_joined_by_no_other_host(node, network):
    run([*network.enter, "ip", "address", "replace", "192.0.2.1/32", "dev", "lo"])
    everywhere = {"KAFKA_LISTENERS": f"PLAINTEXT://{address(1)},CONTROLLER://:9193"}
    lone = node(1, "broker,controller", [1], everywhere).start()
    stranger = node(2, "broker", [1], {"KAFKA_CONTROLLER_QUORUM_VOTERS": "1@192.0.2.1:9193"})

    stranger.launch()

    logs(stranger, "no other host may join")
    assert lone.children() == []


def test_a_lone_voter_with_logins_is_not_joined_without_one(node):
    secured = {
        "KAFKA_LISTENERS": f"PLAINTEXT://{address(1)},SASL_PLAINTEXT://:9194,CONTROLLER://:9193",
        "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": (
            "PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT"
        ),
        "KAFKA_SASL_ENABLED_MECHANISMS": "SCRAM-SHA-256",
    }
    lone = node(1, "broker,controller", [1], secured).start()
    stranger = node(2, "broker", [1])

    stranger.launch()

    logs(stranger, "no node may join without a check")
    assert lone.children() == []


def test_a_voter_whose_import_is_refused_leaves_the_volume_as_it_was(node):
    voter = node(1, "controller", [1, 2, 3])
    voter.write(f"{DATA}/meta.properties", f"version=1\nnode.id=1\ncluster.id={CLUSTER_ID}\n")
    voter.write(f"{DATA}/events-0/00000000000000000000.log", "")

    assert "KRaft's log is not there" in voter.refusal()
    assert not voter.path(f"{DATA}/klamm-zookeeper").exists()
    environment = [f"{name}={text}" for name, text in voter.variables.items()]
    with pytest.raises(ProgramFailed, match="KRaft's log is not there"):
        voter.run("env", *environment, "/klamm", "import-kraft", "--container", "--check")


def test_a_node_exits_when_its_zookeeper_dies_and_keeps_its_number_of_voters(node):
    controller = node(1, "controller", [1]).lay_out().start()
    assert controller.is_healthy()
    status = controller.run(
        "/usr/bin/kafka-metadata-quorum",
        "--bootstrap-controller=localhost:9193",
        "describe",
        "--status",
    )
    assert re.search(r"LeaderId: +1\n", status) and CLUSTER_ID in status

    os.kill(controller.children()[0], SIGKILL)

    assert controller.wait() == 1
    assert "ZooKeeper has ended" in controller.output()
    controller.variables["KAFKA_CONTROLLER_QUORUM_VOTERS"] = voters(1, 2, 3)
    assert "VOTERS): This cluster was formed with 1 of them" in controller.refusal()


def test_only_a_node_with_the_login_and_the_right_joins(node):
    rights = AUTHORIZER | {"KAFKA_SUPER_USERS": "User:node"}
    controller = node(1, "controller", [1], account("node", "node-secret") | rights).start()
    for number, variables, reason in [
        (2, {}, "it gave no answer"),
        (3, account("node", "wrong-secret"), "Invalid username or password"),
        (4, account("other", "other-secret"), "User:other may not act as a node"),
        (5, account("node", "node-secret") | {"CLUSTER_ID": "other"}, "different cluster ids"),
    ]:
        stranger = node(number, "broker", [1], variables)
        stranger.launch()
        logs(stranger, reason)

    member = node(6, "broker", [1], account("node", "node-secret")).start()

    assert brokers_of(member, 6) == [6]
    assert "-secret" not in controller.output() + member.output()
    # Another user of the same network gets nothing from ZooKeeper's port, or from a relay.
    settings = controller.path(f"{DATA}/klamm-zookeeper/zoo.cfg").read_text()
    relay = re.search(
        r"zookeeper.connect=127.0.0.1:(\d+)",
        member.run(
            "/klamm",
            "configs",
            f"--bootstrap-server={address(6)}",
            "--describe",
            "--all",
            "--broker=6",
        ),
    )
    for port in [re.search(r"lientPort=(\d+)", settings)[1], relay[1]]:
        assert "Mode" not in ask_zookeeper(member, port)
    member.user = "1000:1000"
    assert "Mode: leader" in ask_zookeeper(member, relay[1])
    member.stop()


def ask_zookeeper(node, port):
    return node.run("bash", "-c", f"exec 3<>/dev/tcp/127.0.0.1/{port}; printf srvr >&3; cat <&3; :")


def test_a_node_without_a_certificate_does_not_move_a_lone_voter(node, tmp_path):
    tls = {
        "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": "PLAINTEXT:PLAINTEXT,CONTROLLER:SSL",
        "KAFKA_SSL_TRUSTSTORE_TYPE": "PEM",
        "KAFKA_SSL_TRUSTSTORE_LOCATION": "/ca.crt",
    }
    keys = {"KAFKA_SSL_KEYSTORE_TYPE": "PEM", "KAFKA_SSL_KEYSTORE_LOCATION": "/keys.pem"}
    demand = {"KAFKA_LISTENER_NAME_CONTROLLER_SSL_CLIENT_AUTH": "required"}
    lone, stranger = (
        node(1, "broker,controller", [1], tls | keys | demand),
        node(2, "broker", [1], tls),
    )
    authority, own = certified(lone, tmp_path)
    lone.write("/keys.pem", own.read_bytes())
    stranger.write("/ca.crt", authority.certificate.read_bytes())
    lone.start()

    stranger.launch()

    logs(lone, "no certificates")
    assert lone.children() == []


def test_an_acl_on_the_cluster_closes_what_was_open_to_everyone(node):
    open_to_all = AUTHORIZER | {"KAFKA_ALLOW_EVERYONE_IF_NO_ACL_FOUND": "true"}
    lone = node(1, "broker,controller", [1], open_to_all).lay_out().start()
    describe = [
        "/usr/bin/kafka-metadata-quorum",
        "--bootstrap-controller=localhost:9193",
        "describe",
        "--status",
    ]
    assert "LeaderId" in lone.run(*describe)
    grant = ["--add", "--allow-principal=User:node", "--operation=ClusterAction", "--cluster"]
    lone.run("/usr/bin/kafka-acls", f"--bootstrap-server={address(1)}", *grant)

    stranger = node(2, "broker", [1])
    stranger.launch()

    logs(stranger, "User:ANONYMOUS may not act as a node")
    with pytest.raises(ProgramFailed, match=r"(?i)authoriz"):
        lone.run(*describe)
    assert lone.children() == []


def test_a_lone_voter_without_java_goes_on_alone_when_it_is_called(node):
    slim = node(1, "broker,controller", [1])
    slim.volumes.clear()
    slim.start()

    caller = node(2, "broker", [1])
    caller.launch()

    logs(slim, "use the full image")
    logs(caller, "it cannot be joined")
    assert brokers_of(slim, 1) == [1]


@pytest.mark.parametrize(
    ("variables", "parts"),
    [
        ({"KAFKA_NODE_ID": "7"}, ["QUORUM_VOTERS", "node 7: add it"]),
        ({"KAFKA_NODE_ID": ""}, ["QUORUM_VOTERS", "set node.id"]),
        ({"KAFKA_CONTROLLER_QUORUM_VOTERS": "1@a:1,b:1"}, ["QUORUM_VOTERS", "id@host:port"]),
        ({"KAFKA_PROCESS_ROLES": "broker;controller"}, ["PROCESS_ROLES", "broker,controller"]),
        ({"KAFKA_CONTROLLER_LISTENER_NAMES": '"CONTROLLER"'}, ["LISTENER_NAMES", "alone"]),
        ({"KAFKA_LISTENERS": "PLAINTEXT://:9192"}, ["QUORUM_VOTERS", "add CONTROLLER://"]),
        (
            {"KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": "PLAINTEXT:PLAINTEXT,OTHER:SSL"},
            ["PROTOCOL_MAP", "Give CONTROLLER a protocol"],
        ),
        (
            {"KAFKA_LISTENERS": "SASL_PLAINTEXT://:9192,CONTROLLER://:9193"},
            ["KAFKA_LISTENERS", "Give CONTROLLER a protocol"],
        ),
        (
            WITH_LOGIN | {"KAFKA_SASL_MECHANISM_CONTROLLER_PROTOCOL": "SCRAM-SHA-256"},
            ["MECHANISM_CONTROLLER_PROTOCOL", "choose PLAIN"],
        ),
        (
            {"KAFKA_LISTENER_NAME_CONTROLLER_SSL_CLIENT_AUTH": "required"},
            ["CONTROLLER_SSL_CLIENT_AUTH", "a protocol with TLS"],
        ),
    ],
)
def test_a_voter_that_cannot_be_what_its_file_asks_names_the_change(node, variables, parts):
    voter = node(1, "broker,controller", [1, 2, 3], variables)

    message = voter.refusal()

    assert all(part in message for part in parts), message
    assert not voter.path(f"{DATA}/klamm-zookeeper").exists()


def test_the_slim_image_is_no_voter_of_several(node):
    slim = node(1, "broker,controller", [1, 2, 3])
    slim.volumes.clear()

    assert "use the full image" in slim.refusal()
