"""Old clients produce, consume in a group and commit, with each codec that they have."""

import pytest

from support.api import unique
from support.batches import CODECS, batches_in
from support.drivers import produce
from support.groups import Group
from support.old_clients import CLIENTS, drive


def lines_for(label):
    return [f"{label}-{number}-{'filler' * 30}" for number in range(20)]


def consume(api, client, topic, group, count, codec):
    printed = drive(client, "consume", api.address, topic, group, count, codec)
    pairs = [line.split() for line in printed]
    assert all(key == value for key, value in pairs)
    return [value for _, value in pairs]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_reads_what_it_wrote_and_goes_on_from_its_commit(api, topic, client):
    group, sent = unique("old"), []
    for codec in CLIENTS[client]:
        drive(client, "produce", api.address, topic, codec, lines=lines_for(codec))
        sent += lines_for(codec)
    stored = {batch.compression_type for batch in batches_in(api.fetch(topic).records)}
    assert stored == {CODECS[codec] for codec in CLIENTS[client]}

    newest_codec = CLIENTS[client][-1]
    assert sorted(consume(api, client, topic, group, len(sent), newest_codec)) == sorted(sent)
    assert Group(api, group).committed(topic).committed_offset == len(sent)

    # A current client's records have headers and timestamps, which old formats lack.
    later = lines_for("later")
    extras = {"partition": 0, "headers": [["trace", "1"]], "timestamp": 1_900_000_000}
    records = [{"key": line, "value": line} | extras for line in later]
    produce("confluent-kafka", api.address, records, topic=topic, codec="gzip")
    assert consume(api, client, topic, group, len(later), newest_codec) == later


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4"])
@pytest.mark.parametrize("client", ["sarama 1.26.1", "sarama 1.38.1"])
def test_sarama_reads_each_codec_in_its_oldest_protocol(api, topic, client, codec):
    """Telegraf's consumer is Sarama, set up for Kafka 0.10.2."""
    drive(client, "produce", api.address, topic, codec, lines=lines_for(codec))

    assert consume(api, client, topic, unique("old"), 20, codec) == lines_for(codec)


def test_aiokafka_creates_a_topic_as_faust_does(api):
    topic = unique("faust")

    drive("aiokafka 0.12.0", "create", api.address, topic)

    assert len(api.partitions(topic)) == 2
