"""Plays every scenario to Klamm and to Kafka 4, and accounts for each difference."""

import importlib
import pkgutil
import re
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from differential import scenarios
from differential.findings import Findings, check_completeness
from differential.messages import API_NAMES, build
from differential.script import SCENARIOS, Session
from harness import wire
from harness.cache import CHECKOUT
from harness.cluster import Product
from harness.wait import wait_until
from support.api import Api, Error, unique
from support.groups import Group

SETTINGS = {
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
}
DOCUMENT = CHECKOUT / "docs" / "compatibility.md"


def _advertised(address):
    """Each API's versions. One that kafka-python lacks goes by its key, and is never covered."""
    listed = wire.call(address, build("ApiVersions", 0, {})).api_keys
    return {
        API_NAMES.get(api.api_key, api.api_key): range(api.min_version, api.max_version + 1)
        for api in listed
    }


def _load_coordinators(address):
    """Waits until both coordinators serve, so that no scenario meets one that is loading."""
    Group(Api(address))
    find = {"key_type": 1, "coordinator_keys": ["any"]}

    def loaded():
        wire.call(address, build("FindCoordinator", 4, find))
        reply = wire.call(address, build("DescribeTransactions", 0, {"transactional_ids": ["any"]}))
        return reply.transaction_states[0].error_code == Error.TRANSACTIONAL_ID_NOT_FOUND

    wait_until("the transaction coordinator", loaded)
    Api(address).new_producer()


def _play_all(klamm, kafka, chosen, advertised):
    run = unique("d")

    def play(numbered):
        number, (scenario, version) = numbered
        sessions, failures = [], []
        for product, address in (("Klamm", klamm), ("Kafka", kafka)):
            prefix, lags = f"{run}-{number}", product == "Kafka"
            with closing(Session(address, advertised, scenario.api, version, prefix, lags)) as each:
                sessions.append(each)
                try:
                    scenario.play(each)
                except Exception:
                    failures.append(f"on {product}: {traceback.format_exc()}".replace(prefix, "~"))
        return scenario, version, sessions, failures

    plays = [(it, version) for it in chosen for version in it.versions(advertised.get(it.api, []))]
    with ThreadPoolExecutor(max_workers=6) as pool:
        yield from pool.map(play, [each for each in enumerate(plays) if not each[1][0].alone])
    yield from map(play, [each for each in enumerate(plays) if each[1][0].alone])


@pytest.mark.klamm_only("compares Klamm with Kafka")
def test_klamm_answers_as_kafka_does(new_cluster, pytestconfig):
    for module in pkgutil.iter_modules(scenarios.__path__):
        importlib.import_module(f"{scenarios.__name__}.{module.name}")
    wanted, kafka = pytestconfig.option.scenarios, pytestconfig.option.reference
    chosen = [each for each in SCENARIOS if re.search(wanted, each.name)]
    assert chosen, f"no scenario matches {wanted}"

    def start(product):
        cluster = new_cluster(product=product, settings=SETTINGS)
        cluster.start()
        return cluster.bootstrap

    klamm, kafka = start(Product.KLAMM), kafka or start(Product.KAFKA_4)
    advertised = _advertised(klamm)
    _load_coordinators(klamm)
    _load_coordinators(kafka)

    findings = Findings()
    for scenario, version, sessions, failures in _play_all(klamm, kafka, chosen, advertised):
        findings.compare(scenario, version, *sessions)
        for failure in failures:
            findings.complain(f"{scenario.name} failed {failure}", version)
    if not wanted:
        check_completeness(findings, advertised, DOCUMENT.read_text())
    if report := findings.report():
        pytest.fail(report, pytrace=False)
