"""Runs aiokafka for the tests, as support/old_clients.py describes."""

import asyncio
import sys

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.client import AIOKafkaClient
from aiokafka.protocol.admin import CreateTopicsRequest


async def create(address, topic):
    """As Faust does it."""
    client = AIOKafkaClient(bootstrap_servers=address)
    await client.bootstrap()
    request = CreateTopicsRequest[1]([(topic, 2, 1, [], [])], 30_000, False)
    response = await client.send(client.get_random_node(), request)
    assert [code for _, code, _ in response.topic_errors] == [0], response
    await client.close()


async def produce(address, topic, codec):
    codec = None if codec == "none" else codec
    async with AIOKafkaProducer(bootstrap_servers=address, compression_type=codec) as producer:
        lines = sys.stdin.buffer.read().split()
        await asyncio.gather(*[await producer.send(topic, line, line) for line in lines])


async def consume(address, topic, group, count, _codec):
    async with AIOKafkaConsumer(
        topic, bootstrap_servers=address, group_id=group, auto_offset_reset="earliest"
    ) as consumer:
        for _ in range(int(count)):
            message = await consumer.getone()
            print(message.key.decode(), message.value.decode())


asyncio.run({"create": create, "produce": produce, "consume": consume}[sys.argv[1]](*sys.argv[2:]))
