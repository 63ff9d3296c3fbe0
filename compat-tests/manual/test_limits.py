"""The commands of docs/limits.md."""

from support.reader import MARKS, blocks, reader_fixture  # noqa: F401

pytestmark = MARKS
DESCRIBE = "klamm configs --bootstrap-server localhost:9092 --describe"


def test_a_user_gets_quotas(reader):
    (limit,) = blocks("limits.md", "Quotas")
    reader.start_cluster()
    reader.run(limit)
    quotas = reader.run(f"{DESCRIBE} --entity-type users --entity-name alice").out
    for quota in [
        "producer_byte_rate=1048576",
        "consumer_byte_rate=2097152",
        "request_percentage=50",
    ]:
        assert quota in quotas


def test_every_address_gets_a_connection_rate(reader):
    (limit,) = blocks("limits.md", "New connections")
    reader.start_cluster()
    reader.run(limit)
    quotas = reader.run(f"{DESCRIBE} --entity-type ips --entity-default").out
    assert "connection_creation_rate=10" in quotas
