from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from support.api import unique


def test_producing_straight_after_creating_a_topic_works(api):
    config = {"bootstrap.servers": api.address}
    admin, producer, name = AdminClient(config), Producer(config), unique("compat")

    admin.create_topics([NewTopic(name, 3)])[name].result()
    producer.produce(name, b"first", partition=2)
    producer.flush()

    assert [record.value for record in api.read_all(name, 2)] == [b"first"]
