"""Runs confluent-kafka for the tests, as support/drivers.py describes."""

import json
import select
import sys

from confluent_kafka import Consumer, Producer


def emit(event, detail):
    print(json.dumps({event: detail}), flush=True)


def produce(options, config):
    if codec := options.get("codec"):
        config["compression.type"] = codec
    producer = Producer(config)
    errors = []
    for record in json.load(sys.stdin):
        record["headers"] = [tuple(header) for header in record["headers"]]
        producer.produce(options["topic"], on_delivery=lambda e, _: errors.append(e), **record)
    producer.flush()
    assert not any(errors), errors


def report(message):
    key, value = message.key(), message.value()
    record = {
        "partition": message.partition(),
        "key": None if key is None else key.decode(),
        "value": None if value is None else value.decode(),
        "headers": [(name, data.decode()) for name, data in message.headers() or []],
        "timestamp": message.timestamp()[1],
    }
    emit("record", record)


def reporter(event):
    return lambda _, partitions: emit(event, [each.partition for each in partitions])


def consume(options, config):
    config |= {"group.id": options["group"], "auto.offset.reset": "earliest"}
    if session := options.get("session_ms"):
        config |= {
            "session.timeout.ms": session,
            "heartbeat.interval.ms": 500,
            "topic.metadata.refresh.interval.ms": 1000,
        }
    if assignor := options.get("assignor"):
        config["partition.assignment.strategy"] = assignor
    if protocol := options.get("protocol"):
        config |= {"group.protocol": protocol, "topic.metadata.refresh.interval.ms": 1000}
    if instance := options.get("instance"):
        config["group.instance.id"] = instance
    consumer = Consumer(config)
    consumer.subscribe([options["topic"]], reporter("assigned"), reporter("revoked"))
    while not select.select([sys.stdin], [], [], 0)[0]:
        if (message := consumer.poll(0.2)) is not None:
            assert not message.error(), message.error()
            report(message)
    consumer.close()


if __name__ == "__main__":
    options = json.loads(sys.argv[2])
    command = {"produce": produce, "consume": consume}[sys.argv[1]]
    command(options, {"bootstrap.servers": ",".join(options["bootstrap"])})
