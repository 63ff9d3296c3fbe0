"""Runs the slice of every suite, passing its arguments on to scripts/compat."""

import subprocess
import sys

from upstream.registry import SUITES


def main() -> None:
    failed = [
        name
        for name, suite in SUITES.items()
        if suite.slice
        and subprocess.call([sys.executable, "-m", "upstream", name, "--slice", *sys.argv[1:]])
    ]
    if failed:
        sys.exit(f"These slices failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
