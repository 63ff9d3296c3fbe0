"""Runs a rendered StatefulSet as a kubelet would, in namespaces: each pod has its own address."""

import os
import re

from harness.process import ProgramFailed, run
from harness.wait import wait_until
from harness.zookeeper import ZooKeeper
from support.chart import HOST
from support.sandbox import PATH, Container, Network

_SUBNET = "10.77.0"
_NODE = f"{_SUBNET}.1"


def _in_network(network, *command, stdin=""):
    return run(["nsenter", f"--net=/proc/{network.pid}/ns/net", *command], stdin)


class Node:
    """A private network with a bridge, which has the pods and their ZooKeeper."""

    def __init__(self, directory):
        self.directory, self.pods, self._zookeeper = directory, [], None
        self.network = Network(directory)
        steps = f"link add pods type bridge\naddr add {_NODE}/24 dev pods\nlink set pods up\n"
        _in_network(self.network, "ip", "-batch", "-", stdin=steps)

    def start_zookeeper(self):
        """Returns its address."""
        self._zookeeper = ZooKeeper(self.directory)
        self._zookeeper.settings |= {"clientPort": 2181, "clientPortAddress": _NODE}
        self._zookeeper.wrapper = self.network.enter
        self._zookeeper.launch()
        listening = ["ss", "-Hltn", "sport = 2181"]
        wait_until("ZooKeeper", lambda: _in_network(self.network, *listening))
        return f"{_NODE}:2181"

    def install(self, objects, secrets=None):
        """`secrets` has the entries of each Secret, by its name. The pods are not started."""
        count = objects["StatefulSet"]["spec"]["replicas"]
        self.pods += (Pod(self, index, objects, secrets or {}) for index in range(count))
        hosts = "".join(f"{pod.address} {pod.name}.{HOST} {HOST}\n" for pod in self.pods)
        for pod in self.pods:
            pod.container.write("/etc/hosts", hosts)
        return self.pods

    def close(self):
        for pod in self.pods:
            pod.network.kill()
        self.network.kill()
        if self._zookeeper:
            self._zookeeper.close()


class Pod:
    def __init__(self, node, index, objects, secrets):
        self.name = f"{objects['StatefulSet']['metadata']['name']}-{index}"
        self.address = f"{_SUBNET}.{10 + index}"
        self._node, self._index = node, index
        self.upgrade(objects, secrets)
        self._directory = node.directory / self.name
        self._directory.mkdir()
        self.network = Network(self._directory)
        self._plug_in()
        self.container = Container(self.network, self._directory / "container", {}).lay_out()
        self._security = self._spec["securityContext"]
        self.container.user = f"{self._security['runAsUser']}:{self._security['runAsGroup']}"
        self.container.groups = str(self._security["fsGroup"])
        self._volumes = {}
        self._starts = 0

    def upgrade(self, objects, secrets):
        """Takes effect at the next start."""
        stateful_set = objects["StatefulSet"]
        self._spec = stateful_set["spec"]["template"]["spec"]
        self._claims = stateful_set["spec"]["volumeClaimTemplates"]
        self._sources = secrets | {
            objects["ConfigMap"]["metadata"]["name"]: objects["ConfigMap"]["data"]
        }
        (self._main,) = self._spec["containers"]

    def start(self):
        """As a new pod, which has only its claims from the one before."""
        self._starts += 1
        for claim in self._claims:
            name = claim["metadata"]["name"]
            self._volumes[name] = self._new_volume(name)
        for volume in self._spec["volumes"]:
            self._volumes[volume["name"]] = self._fill(volume)
        for container in self._spec["initContainers"]:
            self._configure(container)
            self.exec(*container["command"])
        self._configure(self._main)
        self.container.launch_command(*self._main["command"])

    def exec(self, *command, stdin=""):
        variables = {"PATH": PATH} | self.container.variables
        environment = (f"{name}={text}" for name, text in variables.items())
        return self.container.run("env", "-i", *environment, *command, stdin=stdin)

    def passes(self, probe):
        """A kubelet shows no certificate, and checks none."""
        self.container.check_running()
        request = self._main[probe]["httpGet"]
        ports = {port["name"]: port["containerPort"] for port in self._main["ports"]}
        url = f"{request['scheme']}://{self.address}:{ports[request['port']]}{request['path']}"
        try:
            _in_network(self._node.network, "curl", "-fk", "--noproxy", "*", "-m5", url)
        except ProgramFailed:
            return False
        return True

    def wait_ready(self):
        wait_until(f"{self.name} (see {self.container.log})", lambda: self.passes("readinessProbe"))

    def _plug_in(self):
        link = f"pod{self._index}"
        outside = (
            f"link add {link} type veth peer name eth0 netns {self.network.pid}\n"
            f"link set {link} master pods up\n"
        )
        _in_network(self._node.network, "ip", "-batch", "-", stdin=outside)
        inside = f"addr add {self.address}/24 dev eth0\nlink set eth0 up\n"
        _in_network(self.network, "ip", "-batch", "-", stdin=inside)

    def _new_volume(self, name):
        path = self._directory / name
        path.mkdir(exist_ok=True)
        os.chown(path, 0, self._security["fsGroup"])
        path.chmod(0o2775)
        return path

    def _fill(self, volume):
        path = self._new_volume(f"{volume['name']}-{self._starts}")
        source = volume.get("configMap") or volume.get("secret")
        if source:
            for entry, text in self._sources[source.get("name") or source["secretName"]].items():
                (path / entry).write_bytes(text.encode())
                (path / entry).chmod(source.get("defaultMode", 0o644))
            path.chmod(0o755)
        return path

    def _configure(self, container):
        fields = {
            "metadata.name": self.name,
            "metadata.labels['apps.kubernetes.io/pod-index']": str(self._index),
        }
        variables = {}
        for variable in container["env"]:
            if "valueFrom" in variable:
                text = fields[variable["valueFrom"]["fieldRef"]["fieldPath"]]
            else:
                text = re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], variable["value"])
            variables[variable["name"]] = text
        self.container.variables = variables
        mounts = container["volumeMounts"]
        self.container.volumes = {it["mountPath"]: self._volumes[it["name"]] for it in mounts}
