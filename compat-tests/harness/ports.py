"""Loopback ports that stay ours while a server restarts."""

import random
import socket

HOST = "127.0.0.1"

# Below the kernel's ephemeral range, so no outgoing connection takes a stopped server's port.
_RANGE = range(20000, 32000)


class Port:
    """A free port, reserved against every other harness process until `release`."""

    def __init__(self, number: int | None = None) -> None:
        for candidate in [number] if number else random.sample(_RANGE, 200):
            # An abstract socket is a lock that the kernel drops when its process dies.
            claim = socket.socket(socket.AF_UNIX)
            try:
                claim.bind(f"\0klamm-harness-port-{candidate}")
                socket.create_server((HOST, candidate)).close()
            except OSError:
                claim.close()
                continue
            self.host = HOST
            self.number = candidate
            self._claim = claim
            return
        raise RuntimeError(f"port {number} is taken" if number else "found no free port")

    @property
    def address(self) -> str:
        return f"{self.host}:{self.number}"

    def release(self) -> None:
        self._claim.close()
