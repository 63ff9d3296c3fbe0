"""Builds what a benchmark runs."""

import os
import subprocess

from harness.cache import CHECKOUT


def build(binary: str, variable: str, smoke: bool) -> None:
    """Builds `binary` and points `variable` at it, unless that names one already."""
    if variable not in os.environ:
        profile, directory = ("dev", "debug") if smoke else ("dist", "dist")
        command = ["cargo", "build", "--locked", "--profile", profile, "--package", binary]
        subprocess.run(command, cwd=CHECKOUT, check=True)
        target = CHECKOUT / os.environ.get("CARGO_TARGET_DIR", "target")
        os.environ[variable] = str(target / directory / binary)
