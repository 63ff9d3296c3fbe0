"""The commands of docs/transactions.md."""

from support.api import Api
from support.batches import batch, now_ms
from support.reader import MARKS, blocks, reader_fixture  # noqa: F401
from support.transactions import Transactional, committed_values

pytestmark = MARKS


def only_row(titles, cells):
    return dict(zip(titles.split(), cells.split(), strict=True))


def test_a_hanging_transaction_is_found_and_aborted(reader):
    find, abort = blocks("transactions.md")
    unverified = {"transaction.partition.verification.enable": "false"}
    api = Api(reader.start_cluster(settings=unverified).bootstrap)
    api.create_topic(name="orders")
    api.append("orders", batch(b"before"))
    owner = Transactional(api)
    # The tool passes over a transaction that has written in the last 15 minutes.
    an_hour_ago = [now_ms() - 3_600_000]
    records = batch(
        b"hanging", timestamps=an_hour_ago, producer=owner.producer, sequence=0, transactional=True
    )
    api.append("orders", records, transactional_id=owner.name)
    api.append("orders", batch(b"behind"))
    assert committed_values(api, "orders") == [b"before"]

    lines = reader.run(find).out.splitlines()
    producer, hanging = only_row(*lines[:2]), only_row(*lines[2:])
    assert producer["ProducerId"] == hanging["ProducerId"] == str(owner.producer[0])

    reader.run(abort, START_OFFSET=hanging["StartOffset"])
    assert committed_values(api, "orders") == [b"before", b"behind"]
