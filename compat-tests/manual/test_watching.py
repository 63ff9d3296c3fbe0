"""The commands of docs/watching.md, as they are written."""

import json
import re

import pytest

from harness.wait import wait_until
from support.api import Api, Error
from support.batches import batch
from support.console import CONSOLE, console_url
from support.groups import Group
from support.manual import examples
from support.runbooks import Runbook

pytestmark = [pytest.mark.long, pytest.mark.manual, pytest.mark.klamm_only("our own manual")]


@pytest.fixture
def cluster(new_cluster):
    cluster = new_cluster(settings=CONSOLE)
    cluster.start()
    return cluster


def section(cluster, heading):
    variables = {"BOOTSTRAP": cluster.bootstrap, "HTTP": console_url(cluster.broker(1))}
    return Runbook(heading, "watching.md", GROUP="billing", TOPIC="orders", **variables)


def test_a_broker_serves_metrics_and_is_ready(cluster):
    (info,) = section(cluster, "Scraping with Prometheus").follow(2).splitlines()

    assert '="1"' in info and "version=" in info
    assert section(cluster, "Checking a broker's health").follow(0) == "ready\n"


def test_a_lagging_group_is_found_and_skips_to_the_end(cluster):
    api = Api(cluster.bootstrap)
    api.append(api.create_topic(name="orders"), batch(*[b"order"] * 1524))
    group = Group(api, "billing")
    assert group.commit("orders", 324) == Error.NONE

    tool, metrics = (section(cluster, f"With the {it}") for it in ["command-line tool", "metrics"])
    for step in [1, 2]:
        assert re.search(r"^billing +orders +0 +324 +1524 +1200 +- ", tool.follow(step), re.M)
    assert "has no active members" in tool.follow(2)
    assert json.loads(section(cluster, "In the console").follow(0))["lag"] == 1200
    (shown,) = examples("watching.md", "With the metrics", "text")
    wait_until(shown, lambda: metrics.step(0) == shown)

    section(cluster, "What to do about lag").follow(0)

    assert group.committed("orders").committed_offset == 1524
