"""Hosts in network namespaces, and the router between them, which is this process's namespace."""

from contextlib import contextmanager
from itertools import product

from harness.process import run

# The clients run on the router itself.
CLIENTS = "10.0.0.1"


def _ip(command, namespace=None):
    run(["ip", *(["-netns", namespace] if namespace else []), *command.split()])


class Network:
    def __init__(self):
        links = run(["ip", "-oneline", "link", "show", "up"])
        assert not links, "start this with scripts/chaos, which gives it namespaces of its own"
        # Where `ip` keeps its namespaces. They end with the process, as this mount does.
        run(["mount", "-t", "tmpfs", "tmpfs", "/run"])
        run(["sysctl", "net.ipv4.ip_forward=1"])
        _ip("link set lo up")
        _ip(f"address add {CLIENTS} dev lo")
        # Rules are read in order, and those that cut the clients off must come before this one.
        _ip("rule add priority 100 lookup local")
        _ip("rule delete priority 0")
        self._hosts, self._cuts = 1, 0

    def place(self, server):
        """Gives a server that has not started a host of its own."""
        self._hosts += 1
        name, address = f"host{self._hosts}", f"10.0.0.{self._hosts}"
        _ip(f"netns add {name}")
        _ip(f"link add name {name} up type veth peer name eth0 netns {name}")
        _ip(f"route add {address} dev {name} src {CLIENTS}")
        _ip("link set lo up", name)
        _ip("link set eth0 up", name)
        _ip(f"address add {address} peer {CLIENTS} dev eth0", name)
        _ip(f"route add default via {CLIENTS}", name)
        server.port.host = address
        server.wrapper = ["nsenter", f"--net=/run/netns/{name}"]

    @contextmanager
    def cut(self, senders, receivers):
        """Drops every packet from these addresses to those, and tells neither end."""
        # Two cuts may overlap, and the kernel refuses a rule that equals another.
        self._cuts += 1
        pairs = product(senders, receivers)
        rules = [f"priority {self._cuts} from {a} to {b} blackhole" for a, b in pairs if a != b]
        for rule in rules:
            _ip(f"rule add {rule}")
        yield
        for rule in rules:
            _ip(f"rule delete {rule}")
        self._cuts -= 1

    @contextmanager
    def split(self, one_side, other_side):
        with self.cut(one_side, other_side), self.cut(other_side, one_side):
            yield
