"""The native tools on several brokers, and on ZooKeeper."""

import subprocess

import pytest

from harness.process import Process, tethered
from harness.wait import PATIENCE, wait_until
from support.tools import NativeTools


def test_lines_arrive_once_though_the_leader_dies_before_it_answers(site, tmp_path, request):
    native, topic = NativeTools(tmp_path), site.create_topic([[1, 2, 3]])
    target = ["--bootstrap-server", site.cluster.bootstrap, "--topic", topic]
    leader, _, straggler = site.cluster.brokers
    consumer = Process(tmp_path / "consumer.log")
    consumer.spawn(
        native.command("kafka-console-consumer", *target, "--partition", 0, "--offset", 0)
    )
    request.addfinalizer(consumer.kill)

    def printed():
        return [line for line in consumer.output().splitlines() if not line.startswith("Warning")]

    command = tethered(native.command("kafka-console-producer", *target))
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as producer:
        producer.stdin.write(b"before\n")
        wait_until("the first line", printed)
        straggler.pause()
        producer.stdin.write(b"unanswered\n")
        wait_until("the next leader to have it", lambda: b"unanswered" in site.stored(2, topic))
        leader.kill()
        straggler.resume()
        producer.communicate(b"after\n", PATIENCE)

    assert producer.returncode == 0
    wait_until("the last line", lambda: "after" in printed())
    assert printed() == ["before", "unanswered", "after"]
    site.wait_until_missed(leader)
    degraded = native("kafka-topics", *target, "--describe", "--under-replicated-partitions").ok()
    assert f"\tTopic: {topic}\tPartition: 0\t" in degraded


@pytest.mark.klamm_only("the tree shows which brokers serve only if they are Klamm's")
def test_init_steps_work_through_zookeeper(new_site, tmp_path):
    native, site = NativeTools(tmp_path), new_site(1, start=False)
    hosts = site.cluster.zookeeper_connect

    def direct(script, arguments):
        return native(script, "--zookeeper", hosts, *arguments.split())

    def brokered(script, arguments):
        return native(script, "--bootstrap-server", site.cluster.bootstrap, *arguments.split()).ok()

    native("cub", "zk-ready", hosts, 60).ok()
    user = "--entity-type users --entity-name admin"
    scram = "SCRAM-SHA-256=[password=secret],SCRAM-SHA-512=[iterations=8192,password=secret]"
    added = direct("kafka-configs", f"--alter {user} --add-config {scram}")
    assert added.ok() == "Completed updating config for entity: user-principal 'admin'.\n"
    assert native("cub", "kafka-ready", "-z", hosts, 1, 1).status == 1
    site.cluster.start()
    native("cub", "kafka-ready", "-z", hosts, 1, 60).ok()
    assert "SCRAM-SHA-512=iterations=8192" in brokered("kafka-configs", f"--describe {user}")

    create = "--create --topic t --partitions 2 --replication-factor 1 --config flush.ms=5"
    assert direct("kafka-topics", create).ok() == "Created topic t.\n"
    assert direct("kafka-topics", create).status == 1
    assert direct("kafka-topics", f"{create} --if-not-exists").ok() == ""
    direct("kafka-topics", "--alter --topic t --partitions 3").ok()
    direct("kafka-configs", "--alter --topic t --add-config flush.ms=6").ok()
    site.api.wait_for_leaders("t", 3)
    assert "\tPartition: 2\tLeader: 1\t" in direct("kafka-topics", "--describe").ok()
    wait_until(
        "the setting", lambda: "flush.ms=6" in brokered("kafka-topics", "--describe --topic t")
    )
    direct("kafka-topics", "--delete --topic t").ok()
    assert direct("kafka-topics", "--list").ok() == "\n"
