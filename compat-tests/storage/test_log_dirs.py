import pytest
from kafka.protocol.admin import AlterReplicaLogDirsRequest, DescribeLogDirsRequest

from harness.wait import wait_until
from support.api import Api, Error
from support.batches import batch
from support.versions import every_version

MIB = 2**20


@pytest.fixture(scope="module")
def broker(new_shared_cluster):
    cluster = new_shared_cluster(log_dirs=2)
    cluster.start()
    return cluster.brokers[0]


@pytest.fixture
def api(broker):
    return Api(broker.address)


def logs(api, topic, version=4):
    """The logs of partition 0, by directory."""
    wanted = DescribeLogDirsRequest.DescribableLogDirTopic(topic=topic, partitions=[0, 99])
    results = api.call(DescribeLogDirsRequest[version](topics=[wanted])).results
    assert [result.error_code for result in results] == [Error.NONE] * 2
    return {r.log_dir: log for r in results for t in r.topics for log in t.partitions}


def move(api, topic, path, version=2):
    directory = AlterReplicaLogDirsRequest.AlterReplicaLogDir
    topics = [directory.AlterReplicaLogDirTopic(name=topic, partitions=[0])]
    request = AlterReplicaLogDirsRequest[version](dirs=[directory(path=path, topics=topics)])
    (result,) = api.call(request).results
    return result.partitions[0].error_code


def here_and_there(api, broker, topic):
    (here,) = logs(api, topic)
    (there,) = {str(path) for path in broker.log_dirs} - {here}
    return here, there


@every_version("DescribeLogDirs")
def test_only_the_named_partitions_are_described(api, version):
    topic = api.create_topic(2)
    api.append(topic, sent := batch(b"value"))

    (log,) = logs(api, topic, version).values()

    assert (log.partition_index, log.partition_size, log.is_future_key) == (0, len(sent), False)


@every_version("AlterReplicaLogDirs")
def test_a_replica_moves_while_it_is_written(api, broker, version):
    topic = api.create_topic(config={"segment.bytes": MIB})
    sent = [bytes([n]) * 200_000 for n in range(24)]
    _, there = here_and_there(api, broker, topic)

    for n, value in enumerate(sent):
        api.append(topic, batch(value))
        if n == 12:
            assert move(api, topic, there, version) == Error.NONE

    wait_until("the move", lambda: list(logs(api, topic)) == [there])
    assert [record.value for record in api.read_all(topic)] == sent


def test_a_move_needs_a_known_directory_and_partition(api, broker):
    assert move(api, api.create_topic(), "/no/such/directory") == Error.LOG_DIR_NOT_FOUND
    assert move(api, "missing", str(broker.log_dirs[0])) == Error.UNKNOWN_TOPIC_OR_PARTITION
