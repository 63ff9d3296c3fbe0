"""A librdkafka consumer that sees only what transactions have committed."""

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from support.api import unique


class CommittedReader:
    """Reads a topic from its start while inside `with`."""

    def __init__(self, bootstrap, topic, partitions=1, harmless_errors=()):
        self.messages = []
        self._harmless_errors = harmless_errors
        self._consumer = Consumer(
            {
                "bootstrap.servers": bootstrap,
                "group.id": unique("compat"),
                "enable.auto.commit": False,
                "isolation.level": "read_committed",
                # Only so that it notices a recovery soon, and quietly.
                "reconnect.backoff.max.ms": 500,
                "topic.metadata.refresh.interval.ms": 1000,
                "log_level": 2,
            }
        )
        self._consumer.assign(
            [TopicPartition(topic, p, OFFSET_BEGINNING) for p in range(partitions)]
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._consumer.close()

    def count(self):
        """Takes what has arrived, and returns how many messages there have been."""
        for message in self._consumer.consume(10_000, 0.02):
            if error := message.error():
                assert error.code() in self._harmless_errors, error
            else:
                self.messages.append(message)
        return len(self.messages)

    def values(self):
        return [message.value() for message in self.messages]
