"""The variables of docs/alerts.md. deployment/test_runbooks.py runs each alert's steps."""

import re

import pytest

from support.api import Api, Error
from support.console import CONSOLE, console_url
from support.groups import Group
from support.manual import examples, follow
from support.runbooks import Runbook

pytestmark = [pytest.mark.long, pytest.mark.manual, pytest.mark.klamm_only("our own manual")]


def test_the_variables_are_those_that_the_runbooks_use(new_cluster, tmp_path):
    cluster = new_cluster(settings=CONSOLE)
    cluster.start()
    api = Api(cluster.bootstrap)
    assert Group(api, "billing").commit(api.create_topic(name="orders"), 0) == Error.NONE
    (script,) = examples("alerts.md", "Alerts", "sh")
    script = re.sub(r"http://\S+", console_url(cluster.broker(1)), script)
    script = re.sub(r"kafka-\d:9092", cluster.bootstrap, script)
    script += Runbook("KlammBrokerDown").script(1)
    script += Runbook("KlammPartitionsUnderMinIsr").script(3)
    script += Runbook("KlammConsumerGroupStalled").script(1)

    printed = follow(script, tmp_path, {})

    assert printed.startswith("ready\nCompleted updating config for topic orders")
    assert re.search(r"^billing +orders ", printed, re.M)
