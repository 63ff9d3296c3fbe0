"""The Helm chart, rendered."""

import json

import yaml

from harness.cache import CHECKOUT
from harness.helm import helm
from harness.process import run

CHART = CHECKOUT / "docker/helm/klamm"
# The name of the release's Service.
HOST = "kafka.shop.svc.cluster.local"
IMAGE = {"image": {"repository": "registry.example/klamm"}}


def render(values):
    """The release's objects, by their kind."""
    command = [helm(), "template", "kafka", CHART, "--namespace=shop", "--values=-"]
    objects = yaml.safe_load_all(run(command, json.dumps(IMAGE | values)))
    return {each["kind"]: each for each in objects if each}
