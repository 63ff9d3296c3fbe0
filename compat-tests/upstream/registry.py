"""Every suite, by name."""

from upstream.franz_go.suite import FranzGo
from upstream.java.integration import CLIENTS, STREAMS
from upstream.java.tools import Tools
from upstream.kafka_python.suite import KafkaPython
from upstream.librdkafka.suite import Librdkafka
from upstream.suite import Suite

_ALL: list[Suite] = [
    Librdkafka("librdkafka", "classic"),
    Librdkafka("librdkafka-consumer", "consumer"),
    CLIENTS,
    STREAMS,
    Tools(),
    FranzGo(),
    KafkaPython(),
]

SUITES = {suite.name: suite for suite in _ALL}
