"""A host name whose first address hangs, and whose second leads to a server. All is on loopback."""

import socket
import threading
from contextlib import ExitStack, suppress

from harness.process import tethered

NAME, FIRST, SECOND = "several.test", "127.0.0.1", "127.0.0.2"


def with_private_hosts(directory):
    """A wrapper for a command that alone can resolve `NAME`."""
    hosts = directory / "hosts"
    hosts.write_text(f"{FIRST} {NAME}\n{SECOND} {NAME}\n")
    mount = 'mount --bind "$0" /etc/hosts && RESOLV_MULTI=on exec "$@"'
    # Entering a user namespace clears the parent-death signal.
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, hosts, *tethered([])]


class SeveralAddresses(ExitStack):
    """If `accepts`, the first address takes connections and says nothing, as if frozen."""

    def __init__(self, server, accepts=False):
        super().__init__()
        first = self.enter_context(socket.create_server((FIRST, 0), backlog=100 if accepts else 0))
        port = first.getsockname()[1]
        if not accepts:
            # With its queue full, the kernel drops every further request to connect.
            self.enter_context(socket.create_connection((FIRST, port)))
        second = self.enter_context(socket.create_server((SECOND, port)))
        self.callback(second.shutdown, socket.SHUT_RDWR)
        self.address = f"{NAME}:{port}"
        _in_background(forward, second, server)


def _in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def forward(listener, server):
    host, port = server.split(":")
    with suppress(OSError):
        while True:
            _in_background(_join, listener.accept()[0], (host, int(port)))


def _join(client, address):
    with client, suppress(OSError), socket.create_connection(address) as server:
        _in_background(_copy, client, server)
        _copy(server, client)


def _copy(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
