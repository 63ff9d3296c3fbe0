"""The command of docs/migrating.md that needs no Docker daemon."""

import pytest

from harness.broker import klamm_binary
from harness.cache import CHECKOUT
from harness.process import run
from support.manual import examples, follow

pytestmark = [pytest.mark.long, pytest.mark.manual, pytest.mark.klamm_only("our own manual")]


def test_an_installed_binary_gets_the_names_of_kafkas_tools(bootstrap, topic, tmp_path):
    (programs := tmp_path / ".cargo/bin").mkdir(parents=True)
    (programs / "klamm").symlink_to(klamm_binary())
    link_tools, *_ = examples("migrating.md", "Install", "sh")

    follow(link_tools, CHECKOUT, {"HOME": tmp_path})

    listed = run([programs / "kafka-topics", "--bootstrap-server", bootstrap, "--list"])
    assert topic in listed.split()
