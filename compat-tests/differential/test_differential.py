"""Plays every scenario to Klamm and to Kafka 4, and accounts for each difference."""

import importlib
import pkgutil
import re
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

import pytest

from differential import scenarios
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
ABSENT = "<absent>"


@dataclass
class Findings:
    # Each complaint, and the versions that it holds for.
    complaints: dict = field(default_factory=dict)
    # Each (API, version) that was compared.
    covered: set = field(default_factory=set)
    # (difference, scenario, step) for each difference that is declared, and each that occurred.
    declared: set = field(default_factory=set)
    occurred: set = field(default_factory=set)

    def complain(self, text, version=None):
        self.complaints.setdefault(text, []).extend([] if version is None else [version])

    def compare(self, scenario, version, ours, theirs):
        for label in theirs.steps.keys() ^ ours.steps.keys():
            self.complain(f"{scenario.name}: only one broker got to {label!r}", version)
        for label, step in ours.steps.items():
            if label not in theirs.steps:
                continue
            self.covered.add((step.api, step.version))
            allowed = {(it, scenario.name, "any step"): at for it, at in scenario.differs.items()}
            allowed |= {(it, scenario.name, label): at for it, at in step.differs.items()}
            self.declared |= allowed.keys()
            lines = []
            for path, values in _differences(step.reply, theirs.steps[label].reply):
                excuses = {each for each, pattern in allowed.items() if re.search(pattern, path)}
                self.occurred |= excuses
                if not excuses:
                    lines.append("    {}: Klamm {!r}, Kafka {!r}".format(path, *values))
            if lines:
                text = "\n".join(lines).replace(ours.prefix, "~")
                self.complain(f"{scenario.name}, {label}:\n{text}", version)

    def report(self):
        lines = (f"{versions or ''} {text}" for text, versions in self.complaints.items())
        return "\n".join(lines)


def _differences(ours, theirs):
    for path in sorted(ours.keys() | theirs.keys()):
        values = ours.get(path, ABSENT), theirs.get(path, ABSENT)
        if values[0] != values[1]:
            yield path, values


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


def _check_completeness(findings, advertised):
    for api, versions in advertised.items():
        for version in versions:
            if (api, version) not in findings.covered:
                findings.complain(f"no scenario covers {api}", version)

    document = DOCUMENT.read_text()
    listed = set(re.findall(r"^\| `([a-z-]+)` \|", document, re.MULTILINE))
    for name in sorted(listed ^ {name for name, *_ in findings.declared}):
        findings.complain(f"{name} must be both in {DOCUMENT.name} and in a scenario")
    table = document.split("\n## ")[1]
    tabled = set(re.findall(r"(?<=[|,] )(\w+) (\d+)(?:-(\d+))?(?=,| \|)", table))
    served = {(api, str(v[0]), str(v[-1]) if v[1:] else "") for api, v in advertised.items()}
    for row in sorted(served ^ tabled, key=str):
        findings.complain(f"{DOCUMENT.name} and ApiVersions disagree on {row}")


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
    for name, scenario, label in sorted(findings.declared - findings.occurred):
        findings.complain(f"{scenario}, {label}: {name} no longer occurs")
    if not wanted:
        _check_completeness(findings, advertised)
    if findings.complaints:
        pytest.fail(findings.report(), pytrace=False)
