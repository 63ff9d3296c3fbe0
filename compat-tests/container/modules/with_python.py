"""with_python.py IMAGE MODE VALUE: produces the value, and prints what a group reads."""

import sys

from kafka import KafkaConsumer, KafkaProducer
from testcontainers.community.kafka import KafkaContainer

image, mode, value = sys.argv[1:]
module = KafkaContainer(image)
if mode == "kraft":
    module.with_kraft()
with module as kafka:
    servers = kafka.get_bootstrap_server()
    producer = KafkaProducer(bootstrap_servers=servers)
    producer.send("events", value.encode()).get(120)
    producer.close()
    consumer = KafkaConsumer(
        "events", bootstrap_servers=servers, group_id="g", auto_offset_reset="earliest"
    )
    print(next(consumer).value.decode())
    consumer.close()
