"""As much of a container as `klamm serve --container` can tell, made of namespaces alone."""

import json
import os
import shlex
import signal
from pathlib import Path

from harness.broker import klamm_binary
from harness.process import Process, ProgramFailed, run
from harness.wait import PATIENCE, wait_until

HOSTS = ["localhost", "zookeeper", "kafka", "renamed"]


class Network(Process):
    """A network of its own, where fixed ports are free. Killing it ends all that runs in it."""

    def __init__(self, directory):
        assert os.geteuid() == 0, "these tests change users, so they need root"
        super().__init__(directory / "network.log")
        hold = "ip link set lo up && echo up && exec sleep infinity"
        self.spawn(["unshare", "--net", "--pid", "--fork", "--kill-child", "sh", "-c", hold])
        wait_until("the network", lambda: self.check_running() or "up" in self.output())
        spaces = f"/proc/{self.pid}/ns"
        self.enter = ["nsenter", f"--net={spaces}/net", f"--pid={spaces}/pid_for_children"]


class Container(Process):
    """A broker with an empty file system but for /usr. `volumes` maps a path to a directory."""

    def __init__(self, network, directory, variables, volumes=None):
        directory.mkdir()
        super().__init__(directory / "broker.log")
        self.variables, self.volumes = dict(variables), dict(volumes or {})
        self.host_name, self.user = "kafka", "0:0"
        self._network, self._root = network, directory / "root"
        self.write("/etc/hosts", f"127.0.0.1 {' '.join(HOSTS)}\n")
        self.path("/dev/shm").mkdir(parents=True)
        self.path("/dev/shm").chmod(0o1777)
        for name in ["klamm", "dev/null"]:
            self.path(name).touch()
        for name in ["bin", "lib", "lib64"]:
            self.path(name).symlink_to(f"usr/{name}")

    def path(self, inside):
        """Where a file of the container is, unless that is on a volume."""
        return self._root / inside.lstrip("/")

    def write(self, inside, content):
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        self.path(inside).write_bytes(content if isinstance(content, bytes) else content.encode())

    def launch(self, *arguments):
        self.path("/dev/shm/klamm-address").unlink(missing_ok=True)
        variables = [f"{name}={text}" for name, text in self.variables.items()]
        serve = ["env", "-i", *variables, "/klamm", "serve", "--container", *arguments]
        self.spawn(self._inside(serve))

    def start(self, *arguments):
        self.launch(*arguments)
        return self.wait_serving()

    def wait_serving(self):
        address = self.path("/dev/shm/klamm-address")

        def is_serving():
            self.check_running()
            return address.exists() and address.read_text()

        wait_until(f"the broker to serve (see {self.log})", is_serving)
        return self

    def refusal(self):
        """Starts a broker that must stop by itself, and returns its message."""
        try:
            self.start()
        except ProgramFailed as failure:
            return failure.output.splitlines()[-1]
        raise AssertionError("the broker started")

    def stop(self, how=signal.SIGTERM):
        if self.running:
            os.kill(self._broker_pid(), how)
        return self.wait()

    def uid(self):
        """Real, effective and saved, which must agree."""
        lines = Path(f"/proc/{self._broker_pid()}/status").read_text().splitlines()
        (uid,) = set(next(line for line in lines if line.startswith("Uid:")).split()[1:])
        return int(uid)

    def run(self, *command, stdin=""):
        return run(self._inside(command), stdin)

    def kcat(self, address, *arguments, stdin="", options=None):
        settings = [f"-X{key}={text}" for key, text in (options or {}).items()]
        return self.run("kcat", "-q", "-b", address, *settings, *arguments, stdin=stdin)

    def metadata(self, address="localhost:9092", options=None):
        return json.loads(self.kcat(address, "-L", "-J", f"-m{PATIENCE}", options=options))

    def partitions(self, address="localhost:9092"):
        """For each topic, the number of replicas of each partition."""
        topics = self.metadata(address)["topics"]
        return {it["topic"]: [len(p["replicas"]) for p in it["partitions"]] for it in topics}

    def produce(self, values, address="localhost:9092", options=None):
        self.kcat(address, "-P", "-t", "events", "-p0", stdin="\n".join(values), options=options)

    def consume(self, address="localhost:9092", options=None):
        """All that was produced, as read by a consumer group."""
        group = ["-G", "readers", "-o", "beginning", "-e", "events"]
        options = {"fetch.wait.max.ms": 20} | (options or {})
        return self.kcat(address, *group, options=options).splitlines()

    def _broker_pid(self):
        return int(Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text())

    def _inside(self, command):
        mounts = {"/klamm": klamm_binary(), "/dev/null": "/dev/null", "/usr": "/usr"} | self.volumes
        for inside in ["/proc", "/usr", *self.volumes]:
            self.path(inside).mkdir(parents=True, exist_ok=True)
        steps = [["mount", "--bind", source, self.path(at)] for at, source in mounts.items()]
        steps += [["mount", "-t", "proc", "proc", self.path("/proc")], ["hostname", self.host_name]]
        steps += [["exec", "chroot", f"--userspec={self.user}", self._root, *command]]
        script = " && ".join(shlex.join(map(str, step)) for step in steps)
        return [*self._network.enter, "unshare", "--mount", "--uts", "sh", "-c", script]
