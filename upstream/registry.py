"""Every suite, by name."""

from upstream.librdkafka.suite import Librdkafka
from upstream.suite import Suite

_ALL: list[Suite] = [
    Librdkafka("librdkafka", "classic"),
    Librdkafka("librdkafka-consumer", "consumer"),
]

SUITES = {suite.name: suite for suite in _ALL}
