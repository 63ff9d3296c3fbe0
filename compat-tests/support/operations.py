"""Klamm's own commands for operators, run against a cluster."""

import json
import subprocess
from urllib.error import HTTPError
from urllib.request import urlopen

from harness.broker import klamm_binary
from harness.process import clean_environment, tethered
from harness.wait import PATIENCE
from support.console import console_url
from support.tools import Ran


def command(bootstrap, *arguments):
    return tethered([klamm_binary(), *map(str, arguments), "--bootstrap-server", bootstrap])


def klamm(bootstrap, *arguments):
    done = subprocess.run(
        command(bootstrap, *arguments),
        capture_output=True,
        text=True,
        env=clean_environment(),
        timeout=PATIENCE,
        check=False,
    )
    return Ran(done.returncode, done.stdout, done.stderr)


def objects(bootstrap, *arguments):
    """What a command that must succeed prints with `--json`."""
    return [json.loads(line) for line in klamm(bootstrap, *arguments, "--json").ok().splitlines()]


def plan(bootstrap, *arguments):
    (printed,) = objects(bootstrap, *arguments)
    return printed["plan"]


def progress(bootstrap):
    (printed,) = objects(bootstrap, "balance", "--status")
    return printed["progress"]


def events(bootstrap, *arguments):
    return objects(bootstrap, "events", "--limit", 5000, *arguments)


def has_caught_up(broker):
    try:
        return urlopen(f"{console_url(broker)}/readyz/replicas", timeout=PATIENCE).status == 200
    except HTTPError:
        return False
