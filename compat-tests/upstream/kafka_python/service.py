"""How kafka-python's fixtures start a broker. Ours starts one with the harness."""

import os
from pathlib import Path

from harness.broker import Broker
from harness.cluster import Product
from upstream import clusters

__all__ = ["ExternalService", "SpawnedService"]

# The fixtures import this too, for a broker that KAFKA_URI names.
ExternalService = None

_SETTINGS = {
    **clusters.OPEN_AUTHORIZER,
    "offsets.topic.num.partitions": 2,
    "group.min.session.timeout.ms": 1000,
    "group.initial.rebalance.delay.ms": 0,
}


def _renumber(broker: Broker) -> None:
    """The tests assume that the broker's id is 0."""
    broker.settings["broker.id"] = 0
    if voter := broker.settings.get("controller.quorum.voters"):
        broker.settings["node.id"] = 0
        broker.settings["controller.quorum.voters"] = str(voter).replace("1@", "0@")


class SpawnedService:
    def __init__(self, arguments: list[str], _environment: object) -> None:
        """The last argument is the fixture's rendering of `servers/*/kafka.properties`."""
        lines = Path(arguments[-1]).read_text().splitlines()
        settings = dict(line.split("=", 1) for line in lines if line and not line.startswith("#"))
        listener, self._mechanism, jaas = map(settings.pop, ("listener", "mechanism", "jaas"))
        if jaas:
            settings["sasl.enabled.mechanisms"] = self._mechanism
            key = f"listener.name.sasl_plaintext.{self._mechanism.lower()}.sasl.jaas.config"
            settings[key] = jaas
        product = Product(os.environ["KLAMM_COMPAT_PRODUCT"])
        self._cluster = clusters.configured(product, 1, _SETTINGS | settings)
        broker = self._cluster.brokers[0]
        # The harness keeps its own listener, under a name that leaves PLAINTEXT free.
        own = str(broker.settings["listeners"]).replace("PLAINTEXT:", "HARNESS:")
        broker.settings |= {
            "listeners": f"{listener},{own}",
            "advertised.listeners": f"{listener},HARNESS://{broker.address}",
            "inter.broker.listener.name": "HARNESS",
        }
        _renumber(broker)

    def start(self) -> None:
        self._cluster.start()
        if self._mechanism.startswith("SCRAM"):
            clusters.add_scram_user(self._cluster, self._mechanism)

    def wait_for(self, _log_line: str, timeout: float) -> bool:
        """`start` has already waited."""
        return True

    def dump_logs(self) -> None:
        print(self._cluster.brokers[0].output())

    def stop(self) -> None:
        self._cluster.close()
