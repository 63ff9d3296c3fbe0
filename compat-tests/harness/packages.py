"""The system packages that the tests need."""

import os
import shutil
import subprocess
import sys
from pathlib import Path


def require(needs: dict[str, str]) -> None:
    """Installs what is missing, or else exits and names it.

    Each key is a program or an absolute path, and its value the Debian packages that provide it.
    """
    packages = _missing(needs)
    if packages and (apt := _apt_get()):
        print(f"Installing {' '.join(packages)}", file=sys.stderr)
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "install", "--no-install-recommends", *packages], check=True)
        packages = _missing(needs)
    if packages:
        sys.exit(f"Install these system packages first: {' '.join(packages)}")


def _missing(needs: dict[str, str]) -> list[str]:
    def is_there(name: str) -> bool:
        return Path(name).exists() if name.startswith("/") else shutil.which(name) is not None

    lacking = (packages for name, packages in needs.items() if not is_there(name))
    return sorted({package for packages in lacking for package in packages.split()})


def _apt_get() -> list[str] | None:
    """The command, if this user is root or may use sudo without a password."""
    apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    if not shutil.which("apt-get"):
        return None
    if os.geteuid() == 0:
        return apt
    sudo = ["sudo", "--non-interactive"]
    if (
        shutil.which("sudo")
        and subprocess.run([*sudo, "true"], capture_output=True).returncode == 0
    ):
        return [*sudo, *apt]
    return None
