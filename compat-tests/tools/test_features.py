"""kafka-features, beside Kafka's."""

import re

import pytest

from harness.cluster import Product
from support.tools import Comparison


def test_features_are_described_and_changed(both, api):
    assert "Feature: transaction.version " in both("features describe")
    both(f"features describe --node-id {api.cluster().brokers[0].node_id}")
    upgrade = "features upgrade --feature group.version=1 --feature transaction.version=2"
    assert both(upgrade).count("was upgraded") == 2
    assert both(f"{upgrade} --dry-run").count("can be upgraded") == 2
    assert "Could not upgrade" in both("features upgrade --feature group.version=9")
    for arguments in [
        "disable --feature group.version",
        "downgrade --feature transaction.version=1 --unsafe",
        "upgrade --release-version 3.9",
    ]:
        assert both(f"features {arguments} --dry-run")
    for arguments in [
        "upgrade",
        "upgrade --feature group.version",
        "upgrade --feature group.version=0",
        "upgrade --feature group.version=1 --feature group.version=1",
        "upgrade --release-version 4.0 --feature group.version=1",
        "version-mapping --release-version 2.8",
    ]:
        both.fail(f"features {arguments}")


def test_releases_and_dependencies_are_kafkas(both):
    latest = both("features version-mapping")
    for name, level in re.findall(r"(?m)^(\S+)=(\d+)", latest):
        first = 7 if name == "metadata.version" else 0
        levels = " ".join(f"--feature {name}={n}" for n in range(first, int(level) + 1))
        needs = both(f"features feature-dependencies {levels}")
        if name == "metadata.version":
            releases = re.findall(r"\((\S+)\)", needs)
    assert len(releases) > 25
    for release in [*releases, "3.7", "4.0.1", "4.4"]:
        both(f"features version-mapping --release-version {release}")
    both.fail("features feature-dependencies --feature group.version=7")


@pytest.mark.long
def test_the_features_of_kafka_are_described(new_cluster, java, native):
    cluster = new_cluster(product=Product.KAFKA_4)
    cluster.start()
    both = Comparison(java, native, cluster.bootstrap)

    def at_any_epoch(output):
        return re.sub(r"Epoch: \d+", "Epoch: ?", output)

    assert "4.4-IV" in both("features describe", normalise=at_any_epoch)
    assert "can be downgraded" in both("features downgrade --feature share.version=1 --dry-run")
    assert "metadata.version to 30" in both("features downgrade --release-version 4.3 --dry-run")
