"""What the Helm chart renders, and what it refuses."""

import json
import tomllib

import pytest
import yaml

from harness.cache import CHECKOUT
from harness.helm import helm
from harness.process import ProgramFailed, run
from support.chart import CHART, IMAGE, render

pytestmark = pytest.mark.klamm_only("our own chart")

OPEN = {"allowAnonymous": True}
CLUSTER = {"brokers": 3, "zookeeper": {"connect": "zookeeper:2181/klamm"}}
SECURED = {"tls": {"secret": "tls"}, "sasl": {"secret": "users"}, "secrets": ["more"]}


def pod_template(values):
    return render(values)["StatefulSet"]["spec"]["template"]


@pytest.mark.parametrize("values", [OPEN, CLUSTER | SECURED], ids=["single", "secured cluster"])
def test_helm_lint_passes(values):
    report = run([helm(), "lint", "--strict", CHART, "--values=-"], json.dumps(IMAGE | values))

    assert "1 chart(s) linted, 0 chart(s) failed" in report


def test_the_chart_has_the_version_of_the_binary():
    version = tomllib.loads((CHECKOUT / "Cargo.toml").read_text())["workspace"]["package"][
        "version"
    ]
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())

    assert chart["version"] == chart["appVersion"] == version


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({}, "allowAnonymous=true"),
        ({"tls": {"secret": "tls"}}, "allowAnonymous=true"),
        (OPEN | {"image": {"repository": ""}}, "image.repository"),
        (OPEN | {"brokers": 2}, "needs zookeeper.connect"),
        ({"tls": {"requireClientCertificate": True}}, "need tls.secret"),
        (OPEN | {"sasl": {"superUsers": ["admin"]}}, "needs sasl.secret"),
        (OPEN | {"tls": {"secrets": "mistyped"}}, "'secrets' not allowed"),
        ({"sasl": {"secret": "users", "superUsers": ["a;User:b"]}}, "superUsers"),
        ({"sasl": {"secret": "users", "brokerUser": 'a" b'}}, "brokerUser"),
        (OPEN | {"settings": {"a=b\nlisteners": "c"}}, "propertyName"),
        (OPEN | {"settings": {"log.dirs": "/tmp"}}, "The chart sets log.dirs"),
        (SECURED | {"settings": {"authorizer.class.name": ""}}, "The chart sets authorizer"),
        (SECURED | {"settings": {"password.encoder.secret": "hunter2"}}, "is a secret"),
        (OPEN | {"settings": {"ssl.key.password": "${secret:/a:b}"}}, "List that in secrets"),
    ],
)
def test_unsafe_or_mistyped_values_are_refused(values, complaint):
    with pytest.raises(ProgramFailed) as refusal:
        render(values)

    assert complaint in refusal.value.output
    assert "hunter2" not in refusal.value.output


def test_a_cluster_is_disrupted_one_caught_up_broker_at_a_time():
    objects = render(OPEN | CLUSTER)
    template = objects["StatefulSet"]["spec"]["template"]
    budget = objects["PodDisruptionBudget"]["spec"]
    (container,) = template["spec"]["containers"]

    assert budget["maxUnavailable"] == 1
    assert budget["selector"]["matchLabels"] == template["metadata"]["labels"]
    assert container["readinessProbe"]["httpGet"]["path"] == "/readyz/replicas"
    assert objects["Service"]["spec"]["publishNotReadyAddresses"]


def test_new_settings_roll_the_pods_and_more_brokers_do_not():
    before = pod_template(OPEN | CLUSTER)

    assert pod_template(OPEN | CLUSTER | {"brokers": 5}) == before
    assert pod_template(OPEN | CLUSTER | {"settings": {"num.partitions": 2}}) != before


def test_an_empty_list_of_peers_leaves_only_the_brokers():
    objects = render(OPEN | {"networkPolicy": {"clients": [], "http": []}})
    labels = objects["StatefulSet"]["spec"]["template"]["metadata"]["labels"]

    (rule,) = objects["NetworkPolicy"]["spec"]["ingress"]

    assert rule["from"] == [{"podSelector": {"matchLabels": labels}}]
