"""Runs kafka-python for the tests, as support/drivers.py describes."""

import contextlib
import json
import signal
import sys
import threading

from kafka import ConsumerRebalanceListener, KafkaConsumer, KafkaProducer


def emit(event, detail):
    print(json.dumps({event: detail}), flush=True)


def to_bytes(text):
    return None if text is None else text.encode()


def to_text(data):
    return None if data is None else data.decode()


def produce(options):
    producer = KafkaProducer(
        bootstrap_servers=options["bootstrap"], compression_type=options.get("codec")
    )
    acknowledgements = [
        producer.send(
            options["topic"],
            partition=record["partition"],
            key=to_bytes(record["key"]),
            value=to_bytes(record["value"]),
            headers=[(key, value.encode()) for key, value in record["headers"]],
            timestamp_ms=record["timestamp"],
        )
        for record in json.load(sys.stdin)
    ]
    for acknowledgement in acknowledgements:
        acknowledgement.get()
    producer.close()


class Reporter(ConsumerRebalanceListener):
    def on_partitions_assigned(self, assigned):
        emit("assigned", [each.partition for each in assigned])

    def on_partitions_revoked(self, revoked):
        emit("revoked", [each.partition for each in revoked])


def report(message):
    record = {
        "partition": message.partition,
        "key": to_text(message.key),
        "value": to_text(message.value),
        "headers": [(key, value.decode()) for key, value in message.headers],
        "timestamp": message.timestamp,
    }
    emit("record", record)


def interrupt_when_input_ends():
    sys.stdin.read()
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def consume(options):
    config = {"group_id": options["group"], "auto_offset_reset": "earliest"}
    if session := options.get("session_ms"):
        config |= {
            "session_timeout_ms": session,
            "heartbeat_interval_ms": 500,
            "metadata_max_age_ms": 1000,
        }
    consumer = KafkaConsumer(bootstrap_servers=options["bootstrap"], **config)
    consumer.subscribe([options["topic"]], listener=Reporter())
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt_when_input_ends, daemon=True).start()
    # Not short polls: kafka-python can abandon a rebalance when a poll times out in the middle.
    with contextlib.suppress(KeyboardInterrupt):
        for message in consumer:
            report(message)
    consumer.close()


if __name__ == "__main__":
    {"produce": produce, "consume": consume}[sys.argv[1]](json.loads(sys.argv[2]))
