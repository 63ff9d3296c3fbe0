"""Brokers on ext4 file systems of a test's own, which fill up, hang and lose power."""

import errno
import fcntl
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.broker import Broker
from harness.process import Command, Process, run
from harness.wait import wait_until

_EXT4_IOC_SHUTDOWN = 0x8004587D
_FIFREEZE = 0xC0045877
_FITHAW = 0xC0045878
_WITHOUT_A_FLUSH = struct.pack("I", 2)


class Disk:
    """An image that holds a broker's log directories, or only its last, from its next start.

    It is mounted in a private namespace, which only the broker and one idle process inhabit. Both
    die with the test's process, and the kernel then unmounts the image and frees its loop device.
    """

    def __init__(self, broker: Broker, size: int = 2**30, only_last: bool = False) -> None:
        self.broker = broker
        self._spared = broker.log_dirs[:-1] if only_last else []
        self._size = size
        self._image = broker.home.resolve() / "disk.img"
        self._mount_point = broker.home.resolve() / "disk"
        self._namespace = Process(broker.home / "disk.log")

    def install(self) -> None:
        """Formats and mounts the image, and moves the broker's settings to it."""
        assert os.geteuid() == 0, "these tests mount images, so they need root"
        with self._image.open("xb") as image:
            image.truncate(self._size)
        run(["mkfs.ext4", "-q", "-m0", self._image])
        self._mount_point.mkdir()
        self._create_namespace()
        self._mount()

        names = [directory.name for directory in self.broker.log_dirs[len(self._spared) :]]
        inside = self._spared + [self._mount_point / name for name in names]
        self.broker.settings["log.dirs"] = ",".join(map(str, inside))
        self.broker.log_dirs = self._spared + [self.root / name for name in names]
        self.broker.wrapper = self._enter

    def close(self) -> None:
        """Ends the namespace and the broker in it. The image stays with the test's other files."""
        self.broker.kill()
        self._namespace.kill()

    @property
    def root(self) -> Path:
        """The mounted file system, as a process outside the namespace reaches it."""
        return Path(f"/proc/{self._namespace.pid}/root{self._mount_point}")

    def shut_down(self) -> None:
        """Fails all further I/O, and discards what has not reached the image."""
        self._control(_EXT4_IOC_SHUTDOWN, _WITHOUT_A_FLUSH)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Every write waits until the block is over."""
        self._control(_FIFREEZE, bytes(4))
        try:
            yield
        finally:
            self._control(_FITHAW, bytes(4))

    def fill(self) -> None:
        """Takes every free byte, as another program might."""
        with (self.root / "filler").open("ab", buffering=0) as filler:
            for size in (2**20, 2**10):
                try:
                    while True:
                        filler.write(bytes(size))
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        raise

    def wait_for_ballast(self) -> None:
        """Klamm makes that file a moment after its first start."""
        path = self.broker.log_dirs[-1] / "klamm-state-0.only-kafka-may-delete" / "ballast.deleted"
        wait_until("the ballast", lambda: path.exists() and path.stat().st_size > 2**20)

    @property
    def free_bytes(self) -> int:
        status = os.statvfs(self.root)
        return status.f_bavail * status.f_frsize

    def _control(self, request: int, argument: bytes) -> None:
        descriptor = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            # With nothing mounted there, the call would reach the machine's own file system.
            if _image_behind(descriptor) != self._image:
                raise RuntimeError(f"{self._image} is not mounted at {self._mount_point}")
            fcntl.ioctl(descriptor, request, argument)
        finally:
            os.close(descriptor)

    def remount(self) -> None:
        run([*self._enter, "umount", self._mount_point])
        self._mount()

    @property
    def _enter(self) -> Command:
        self._namespace.check_running()
        return ["nsenter", f"--mount=/proc/{self._namespace.pid}/ns/mnt"]

    def _create_namespace(self) -> None:
        hold = "echo ready && exec sleep infinity"
        self._namespace.spawn(["unshare", "--mount", "--propagation=private", "sh", "-c", hold])

        def is_ready() -> bool:
            self._namespace.check_running()
            return "ready" in self._namespace.output()

        wait_until("the mount namespace", is_ready)

    def _mount(self) -> None:
        run([*self._enter, "mount", "-t", "ext4", "-o", "loop", self._image, self._mount_point])


def cut_power(*disks: Disk) -> None:
    """The brokers die at once, and their disks come back with only what had been written out."""
    # Stopped first, so that no broker reacts to the failure of its disk or of another broker.
    for disk in disks:
        disk.broker.pause()
    for disk in disks:
        _wait_until_stopping(disk.broker)
    for disk in disks:
        disk.shut_down()
    for disk in disks:
        disk.broker.kill()
        disk.remount()


def _wait_until_stopping(broker: Broker) -> None:
    """Once one thread has stopped, the others run no more code. Their syncs may be unfinished."""
    status = Path(f"/proc/{broker.pid}/status")
    wait_until(f"{broker.name} to stop", lambda: "State:\tT" in status.read_text())


def _image_behind(descriptor: int) -> Path | None:
    device = os.fstat(descriptor).st_dev
    name = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/loop/backing_file")
    return Path(name.read_text().rstrip("\n")) if name.exists() else None
