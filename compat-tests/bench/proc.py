"""What /proc says about a process."""

import os
import re
from contextlib import suppress
from pathlib import Path

_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


def cpu_seconds(pid: int) -> float:
    """User and system time of all its threads, past and present."""
    return _cpu_seconds(Path(f"/proc/{pid}/stat").read_text())


def compiler_seconds(pid: int) -> float:
    """The part of that which a JVM has spent compiling."""
    total = 0.0
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):  # The thread has ended.
            if "CompilerThre" in (stat := (thread / "stat").read_text()):
                total += _cpu_seconds(stat)
    return total


def resident_mib(pid: int) -> float:
    return int(field(f"{pid}/status", "VmRSS").split()[0]) / 1024


def private_mib(pid: int) -> float:
    """Resident memory without the pages of files, which the kernel maps and drops as it likes."""
    return int(field(f"{pid}/status", "RssAnon").split()[0]) / 1024


def peak_mib(pid: int) -> float:
    """The most that has been resident since `forget_peak`."""
    return int(field(f"{pid}/status", "VmHWM").split()[0]) / 1024


def forget_peak(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def deleted_mappings(pid: int) -> int:
    """The files that it has mapped, and that have been deleted since."""
    return Path(f"/proc/{pid}/maps").read_text().count(" (deleted)")


def disk_reads(pid: int) -> int:
    """The bytes that it has read which were not in the page cache."""
    return int(field(f"{pid}/io", "read_bytes"))


def field(file: str, name: str) -> str:
    """The value on the first `name: value` line of a file under /proc, or "" without one."""
    line = re.search(rf"^{name}\s*:\s*(.*)", Path("/proc", file).read_text(), re.MULTILINE)
    return line[1] if line else ""


def _cpu_seconds(stat: str) -> float:
    user, system = stat.rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / _TICKS_PER_SECOND
