"""The command of docs/takeover.md that needs no Kafka. mixed/test_runbook.py runs the others."""

import re

import pytest

from harness.broker import klamm_binary
from harness.process import run
from support.kraft import CLUSTER_ID
from support.manual import path_with_tools
from support.runbooks import Runbook

pytestmark = [pytest.mark.long, pytest.mark.manual, pytest.mark.klamm_only("our own manual")]

LEVELS = {"transaction.version": 2, "group.version": 1, "share.version": 2, "streams.version": 1}


def levels(cluster):
    described = run(
        [klamm_binary(), "features", "--bootstrap-server", cluster.bootstrap, "describe"]
    )
    found = re.findall(r"Feature: (\S+).*FinalizedVersionLevel: (\d+)", described)
    return {name: int(level) for name, level in found}


def test_the_features_that_kafka_3_lacks_are_turned_on(new_cluster, tmp_path):
    cluster = new_cluster()
    (broker,) = cluster.brokers
    broker.prepare()
    format_storage = ["storage", "format", f"--cluster-id={CLUSTER_ID}", "--config"]
    turned_off = [f"--feature={name}=0" for name in LEVELS]
    run([klamm_binary(), *format_storage, broker.settings_file, *turned_off])
    cluster.start()
    assert levels(cluster) == dict.fromkeys(LEVELS, 0)
    variables = {"BOOTSTRAP": cluster.bootstrap, "PATH": path_with_tools(tmp_path / "bin")}

    Runbook("Features that Kafka 3.9 lacks", "takeover.md", **variables).follow(0)

    assert levels(cluster) == LEVELS
