"""Finding out how many connections a broker serves."""

import socket
from contextlib import ExitStack

from differential.messages import build
from harness.wire import Connection
from support.rights import error_codes


def is_served(connection):
    try:
        return not error_codes(connection.call(build("ApiVersions", 0, {})))
    except ConnectionError:
        return False


def admitted(address, attempts, connect=Connection):
    """How many of this many connections are served at the same time."""
    with ExitStack() as stack:
        return sum(is_served(stack.enter_context(connect(address))) for _ in range(attempts))


def is_open(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0
