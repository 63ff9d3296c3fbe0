"""The commands of docs/alerts.md, run as they are written."""

import re
import subprocess

from harness.broker import klamm_binary
from harness.cache import CHECKOUT
from harness.process import clean_environment, tethered
from harness.wait import PATIENCE


def _sections():
    _, *parts = re.split(r"^## (\w+)$", (CHECKOUT / "docs/alerts.md").read_text(), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def alerts_with_runbooks():
    return list(_sections())


class Runbook:
    def __init__(self, alert, **variables):
        self.variables = variables
        self._steps = re.split(r"^\d\. ", _sections()[alert], flags=re.M)

    def step(self, number, stdin="", **variables):
        """Runs the step's command, and returns all that it printed."""
        (command,) = re.findall(r"```sh\n(.*?)```", self._steps[number], re.S)
        given = self.variables | variables | {"KLAMM": klamm_binary(), "no_proxy": "*"}
        done = subprocess.run(
            tethered(["bash", "-uc", f'klamm() {{ "$KLAMM" "$@"; }}\n{command}']),
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=clean_environment() | {name: str(text) for name, text in given.items()},
            timeout=PATIENCE,
        )
        print(command, done.stdout)
        return done.stdout
