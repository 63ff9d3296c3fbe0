"""Times a broker from starting its process until it serves."""

import time
from collections.abc import Callable
from typing import Any

from bench import offsets
from bench.stopwatch import time_until
from harness.broker import Broker
from harness.wire import Connection


def until(what: str, broker: Broker, attempt: Callable[[Connection], float | None]) -> float:
    """The seconds until the moment that `attempt` returns. Formatting storage is not counted."""

    def probe() -> float | None:
        broker.check_running()
        try:
            with Connection(broker.address) as connection:
                return attempt(connection)
        except ConnectionError:
            return None

    broker.prepare()
    command, start = broker.command(), time.monotonic()
    broker.spawn(command)
    return time_until(what, start, probe)


def until_reply(
    what: str, broker: Broker, request: Any, is_whole: Callable[[bytes], bool]
) -> float:
    """Neither encoding the request nor judging the reply is counted."""
    request.with_header(correlation_id=1, client_id="klamm-bench")
    frame = bytes(request.encode(header=True, framed=True))

    def attempt(connection: Connection) -> float | None:
        connection.socket.sendall(frame)
        reply, answered = connection.receive_frame(), time.monotonic()
        return answered if is_whole(reply) else None

    return until(what, broker, attempt)


def until_offsets(broker: Broker, topic: str, partitions: int, end: int) -> float:
    """Until it leads every partition, and gives `end` as the end offset of each."""
    return until_reply(
        f"every partition of {topic} to end at offset {end}",
        broker,
        offsets.request(topic, range(partitions)),
        lambda reply: offsets.served(reply, partitions) == [end] * partitions,
    )
