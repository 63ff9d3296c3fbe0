"""kafka-transactions, beside Kafka's."""

import re

from support.api import Api, Error
from support.batches import batch
from support.tools import Comparison
from support.transactions import Transactional, committed_values


def rows(table):
    titles, *lines = ([cell.strip() for cell in line.split("\t")] for line in table.splitlines())
    return [dict(zip(titles, line, strict=True)) for line in lines]


def test_an_open_transaction_is_listed_and_described(both, api, topic):
    txn = Transactional(api)
    describe = f"transactions describe --transactional-id {txn.name}"
    assert rows(both(describe))[0]["TransactionDurationMs"] == "None"
    txn.write(topic, b"open")
    api.append(topic, batch(b"idempotent", producer=api.new_producer(), sequence=0))

    listed = both(f"transactions list --transactional-id-pattern {txn.name}")
    assert [row["TransactionState"] for row in rows(listed)] == ["Ongoing"]
    assert txn.name in both("transactions list", ordered=False)
    assert txn.name not in both("transactions list --duration-filter 3600000", ordered=False)

    def of_any_duration(output):
        return re.sub(r"\t\d+ +(\t\S+-0)", r"\t?\1", output)

    assert rows(both(describe, normalise=of_any_duration))[0]["TopicPartitions"] == f"{topic}-0"
    producers = f"transactions describe-producers --topic {topic} --partition 0"
    broker = api.cluster().brokers[0].node_id
    for command in (producers, f"{producers} --broker-id {broker}"):
        starts = {row["CurrentTransactionStartOffset"] for row in rows(both(command))}
        assert starts == {"0", "None"}
    assert not rows(both(f"transactions find-hanging --topic {topic} --max-transaction-timeout 0"))
    txn.end(committed=True)
    for arguments, named in [
        ("describe --transactional-id @", "NOT_FOUND"),
        ("find-hanging", "--topic"),
        (f"abort --topic {topic} --partition 0", "--start-offset"),
        (f"abort --topic {topic} --partition 0 --start-offset 0", "No open transaction"),
    ]:
        assert named in both.fail(f"transactions {arguments}")


def test_a_transaction_is_terminated(both, api):
    open_ones = {name: Transactional(api, name) for name in both.sides}
    for name, txn in open_ones.items():
        txn.write(api.create_topic(name=name), b"never committed")

    assert both("transactions forceTerminateTransaction --transactionalId @") == ""

    for name, txn in open_ones.items():
        assert txn.end(committed=True) == Error.PRODUCER_FENCED
        assert api.fetch(name).last_stable_offset == 2


def test_a_hanging_transaction_is_found_and_aborted(new_cluster, java, native):
    """It takes a broker that does not verify to make one."""
    cluster = new_cluster(settings={"transaction.partition.verification.enable": "false"})
    cluster.start()
    api, both = Api(cluster.bootstrap), Comparison(java, native, cluster.bootstrap)
    txn = Transactional(api)
    for name in both.sides:
        api.create_topic(2, name=name)
        for partition in (0, 1):
            assert txn.produce(name, b"never added", partition) == Error.NONE
            api.append(name, batch(b"behind it"), partition=partition)
    search = "transactions find-hanging --broker-id 1"
    assert not rows(both(search))
    theirs, ours = (both.run(it, f"{search} --max-transaction-timeout 0").ok() for it in both.sides)
    assert sorted(ours.splitlines()) == sorted(theirs.splitlines())
    assert [row["StartOffset"] for row in rows(ours)] == ["0"] * 4

    both("transactions abort --topic @ --partition 0 --start-offset 0")
    producer = "--producer-id {} --producer-epoch {} --coordinator-epoch -1".format(*txn.producer)
    both(f"transactions abort --topic @ --partition 1 {producer}")

    assert [committed_values(api, both.our_name, n) for n in (0, 1)] == [[b"behind it"]] * 2
    assert not rows(both(f"{search} --max-transaction-timeout 0"))
