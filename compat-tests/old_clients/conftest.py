import pytest

from harness.cluster import Product


@pytest.fixture(scope="module")
def bootstrap(pytestconfig, new_shared_cluster):
    """A single broker. The real Kafka that serves these clients is 3.9."""
    product = Product.KAFKA_3 if pytestconfig.option.against == "kafka" else Product.KLAMM
    cluster = new_shared_cluster(product=product, settings={"group.initial.rebalance.delay.ms": 0})
    cluster.start()
    return cluster.bootstrap
