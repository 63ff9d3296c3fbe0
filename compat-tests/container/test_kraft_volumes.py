"""Containers on the volumes that several nodes of real Kafka have left, with the same variables."""

import pytest

from harness.java import KAFKA_4, tool
from harness.process import Process
from harness.wait import wait_until
from support.quorum import CLUSTER_ID, DATA, address, brokers_of, start_together, variables_of

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

COMBINED = "broker,controller"


def launch_kafka(network, variables, data):
    settings = data.with_suffix(".properties")
    keys = {name: name.removeprefix("KAFKA_").lower().replace("_", ".") for name in variables}
    lines = [f"{keys[name]}={text}" for name, text in variables.items()]
    settings.write_text("\n".join([*lines, f"log.dirs={data}"]))
    tool("kafka-storage", "format", f"--cluster-id={CLUSTER_ID}", f"--config={settings}")
    kafka = Process(data.with_suffix(".log"))
    # Without the network's process namespace, so that signals reach the JVM itself.
    kafka.spawn([*network.enter[:2], *KAFKA_4.command("kafka.Kafka", settings)])
    return kafka


@pytest.mark.parametrize(
    "roles",
    [
        [COMBINED, COMBINED, COMBINED],
        ["broker", "broker", "controller", "controller", "controller"],
        [COMBINED, "broker"],
    ],
    ids=["combined", "isolated", "a lone voter and a broker"],
)
def test_the_nodes_form_a_cluster_that_has_kafkas_records(container, network, volume, roles):
    roles = dict(enumerate(roles, start=1))
    voting = [number for number, it in roles.items() if "controller" in it]
    brokers = [number for number, it in roles.items() if "broker" in it]
    nodes, kafkas = [], []
    try:
        for number, its_roles in roles.items():
            variables, data = variables_of(number, its_roles, voting), volume()
            variables["KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR"] = "2"
            nodes.append(container(variables, {DATA: data}).with_java())
            kafkas.append(launch_kafka(network, variables, data))
        server = f"--bootstrap-server={address(1)}"
        nodes[0].run("/klamm", "cub", "kafka-ready", "-b", address(1), str(len(brokers)), "200")
        nodes[0].run(
            "/klamm", "topics", server, "--create", "--topic=events", "--replication-factor=2"
        )
        nodes[0].produce(["from Kafka"], address(2))
    finally:
        for kafka in kafkas:
            kafka.kill()

    start_together(*nodes)

    wait_until("every broker", lambda: brokers_of(nodes[0], 1) == brokers)
    nodes[0].produce(["from Klamm"], address(1))
    assert nodes[0].consume(address(2)) == ["from Kafka", "from Klamm"]
    assert nodes[0].partitions(address(1))["events"] == [2]
    for node in nodes:
        assert "version=klamm\n" in (node.volumes[DATA] / "meta.properties").read_text()
    assert [node.stop() for node in reversed(nodes[: len(brokers)])] == [0] * len(brokers)
