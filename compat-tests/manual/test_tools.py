"""The commands of docs/tools.md."""

from harness.wait import wait_until
from support.api import TOPIC_RESOURCE, Api
from support.batches import batch
from support.reader import MARKS, blocks, reader_fixture, words  # noqa: F401

pytestmark = MARKS
FIRST_STEPS, LINK, REASSIGN, DUMP, SET_PASSWORD = blocks("tools.md")


def test_a_record_is_written_read_and_found_in_the_files(reader):
    cluster = reader.start_cluster(settings={"group.initial.rebalance.delay.ms": 0})
    output = reader.run(FIRST_STEPS).out
    assert output.startswith("Created topic orders.\n2 teas\n")
    assert "till orders 0 1 1 0" in words(output)

    dumped = reader.run(DUMP, LOG_DIR=str(cluster.broker(1).log_dirs[0])).out
    records, offsets = dumped.split("__consumer_offsets", 1)
    assert '"alice"' in records and '"2 teas"' in records
    assert '"group":"till"' in offsets and '"offset":1' in offsets


def test_a_link_acts_as_the_tool_of_its_name(reader):
    Api(reader.start_cluster().bootstrap).create_topic(name="orders")
    reader.run(LINK)
    for name in ["kafka-topics", "kafka-topics.sh"]:
        listed = reader.run(f"~/.local/bin/{name} --bootstrap-server localhost:9092 --list")
        assert listed.out == "orders\n"


def test_a_partition_moves_under_a_throttle_that_verify_removes(reader):
    api = Api(reader.start_cluster(3).broker(1).address)
    api.create_topic(name="orders", assignment=[[1, 2]])
    api.append("orders", batch(b"tea"))

    output = reader.run(REASSIGN).out
    assert '"replicas":[1,2]' in output and "50000000" in output
    verify = REASSIGN.splitlines()[-1]
    wait_until("the move", lambda: "is completed" in reader.run(verify).out)
    wait_until("the new replicas", lambda: api.partitions("orders")[0].replica_nodes == [2, 3])
    key = "leader.replication.throttled.replicas"
    wait_until("no throttle", lambda: not api.configs(TOPIC_RESOURCE, "orders")[key].value)


def test_a_password_is_set_through_zookeeper(reader):
    cluster = reader.start_cluster(zookeeper=True)
    reader.run(SET_PASSWORD, ZOOKEEPER=cluster.zookeeper_connect)
    describe = "klamm configs --bootstrap-server localhost:9092 --describe --entity-type users"
    stored = "'admin' are SCRAM-SHA-512"
    wait_until("the broker to know the user", lambda: stored in reader.run(describe).out)
