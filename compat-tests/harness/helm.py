"""Helm, which Debian lacks. Run as a module, it prints the program's path."""

import shutil
from pathlib import Path

from harness.cache import cached, install

_PACKAGE = "kubernetes-helm=4.2.0"


def helm() -> Path:
    """The pinned release from conda-forge, or without `micromamba` the machine's own."""
    if not shutil.which("micromamba"):
        installed = shutil.which("helm")
        if not installed:
            raise FileNotFoundError("install helm, or micromamba to fetch it")
        return Path(installed)

    def create(directory: Path) -> None:
        source = ["--override-channels", "-c", "conda-forge", _PACKAGE]
        install("micromamba", "create", "-qy", "-p", directory / "env", *source, cwd=directory)

    return cached("helm", _PACKAGE, create) / "env/bin/helm"


if __name__ == "__main__":
    print(helm())
