"""kafka-transactions, and Kafka 3.9's reading of what transactions leave on disk."""

import re

from harness.java import KAFKA_3, tool
from harness.process import run
from support.api import Api, Error
from support.batches import batch
from support.transactions import Transactional, committed_values


def transactions(api, *arguments):
    """The rows of the table that the tool prints, each as a dict."""
    output = tool("kafka-transactions", "--bootstrap-server", api.address, *map(str, arguments))
    rows = [[cell.strip() for cell in line.split("\t")] for line in output.splitlines()]
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def test_an_open_transaction_is_listed_described_and_terminated(api, topic):
    txn = Transactional(api)
    txn.write(topic, b"open")

    (listed,) = transactions(api, "list", "--transactional-id-pattern", txn.name)
    assert (listed["ProducerId"], listed["TransactionState"]) == (str(txn.producer[0]), "Ongoing")
    (described,) = transactions(api, "describe", "--transactional-id", txn.name)
    assert described["TopicPartitions"] == f"{topic}-0"
    (producer,) = transactions(api, "describe-producers", "--topic", topic, "--partition", 0)
    assert producer["CurrentTransactionStartOffset"] == "0"

    transactions(api, "forceTerminateTransaction", "--transactionalId", txn.name)

    assert txn.end(committed=True) == Error.PRODUCER_FENCED
    assert api.fetch(topic).last_stable_offset == 2


def test_a_hanging_transaction_is_found_and_aborted(new_cluster):
    """It takes a broker that does not verify to make one."""
    cluster = new_cluster(settings={"transaction.partition.verification.enable": "false"})
    cluster.start()
    api = Api(cluster.bootstrap)
    topic, txn = api.create_topic(), Transactional(api)
    assert txn.produce(topic, b"never added") == Error.NONE
    api.append(topic, batch(b"behind it"))
    assert committed_values(api, topic) == []

    search = ["--broker-id", cluster.brokers[0].id, "--max-transaction-timeout", 0]
    (hanging,) = transactions(api, "find-hanging", *search)
    assert (hanging["Topic"], hanging["StartOffset"]) == (topic, "0")
    transactions(api, "abort", "--topic", topic, "--partition", 0, "--start-offset", 0)

    assert committed_values(api, topic) == [b"behind it"]


def test_kafka_3_reads_the_transaction_log_and_the_index_of_aborts(new_cluster):
    cluster = new_cluster(settings={"transaction.state.log.num.partitions": 1})
    cluster.start()
    api, broker = Api(cluster.bootstrap), cluster.brokers[0]
    topic, txn = api.create_topic(), Transactional(api)
    txn.write(topic, b"classic")
    txn.end(committed=False)
    txn.produce(topic, b"v2", version=12)
    txn.end(committed=True, version=5)
    broker.terminate()

    def dump(topic, pattern, *options):
        (path,) = broker.partition_dir(topic, 0).glob(pattern)
        return run(KAFKA_3.command("kafka.tools.DumpLogSegments", "--files", path, *options))

    log = dump("__transaction_state", "*.log", "--transaction-log-decoder")
    assert re.findall(r"producerEpoch:(\d+),state=(\w+),partitions=\[(.*?)\]", log) == [
        ("0", "Empty", ""),
        ("0", "Ongoing", f"{topic}-0"),
        ("0", "PrepareAbort", f"{topic}-0"),
        ("0", "CompleteAbort", ""),
        ("0", "Ongoing", f"{topic}-0"),
        ("1", "PrepareCommit", f"{topic}-0"),
        ("1", "CompleteCommit", ""),
    ]
    aborted = f"producerId: {txn.producer[0]} firstOffset: 0 lastOffset: 1 lastStableOffset: 2"
    assert aborted in dump(topic, "*.txnindex")
