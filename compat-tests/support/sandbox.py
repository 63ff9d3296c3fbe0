"""As much of a container as `klamm serve --container` can tell, made of namespaces alone."""

import json
import os
import shlex
import shutil
from pathlib import Path
from signal import SIGSTOP, SIGTERM

from harness.broker import klamm_binary
from harness.cache import CHECKOUT, cached, install
from harness.process import Process, ProgramFailed, run
from harness.wait import PATIENCE, wait_until

HOSTS = ["localhost", "zookeeper", "kafka", "renamed"]
DEVICES = ["/dev/null", "/dev/random", "/dev/urandom"]
PATH = "/usr/sbin:/usr/bin"


def _zookeeper_bundle():
    script = CHECKOUT / "docker/bundle-zookeeper"

    def bundle(directory):
        install(script, directory / "zookeeper", cwd=directory)

    return cached("zookeeper-bundle", script.read_text(), bundle) / "zookeeper"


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
        self.host_name, self.user, self.groups = "kafka", "0:0", "0"
        self._system_dir = "/usr"
        self._network, self._root = network, directory / "root"
        self.write("/etc/hosts", f"127.0.0.1 {' '.join(HOSTS)}\n")
        self.path("/dev/shm").mkdir(parents=True)
        self.path("/dev/shm").chmod(0o1777)
        for name in ["klamm", *DEVICES]:
            self.path(name).touch()
        for name in ["bin", "lib", "lib64"]:
            self.path(name).symlink_to(f"usr/{name}")

    def path(self, inside):
        """Where a file of the container is, unless that is on a volume."""
        return self._root / inside.lstrip("/")

    def write(self, inside, content):
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        self.path(inside).write_bytes(content if isinstance(content, bytes) else content.encode())

    def lay_out(self):
        """Adds what the Dockerfile adds, over links to this machine's programs."""
        self._system_dir = "/base"
        for name in ["bin", "share/klamm"]:
            self.path(f"/usr/{name}").mkdir(parents=True)
        for name in ["lib", "lib64", "sbin"]:
            self.path(f"/usr/{name}").symlink_to(f"/base/{name}")
        for name in os.listdir("/usr/bin"):
            if not name.startswith(("kafka-", "klamm", "cub", "start", "zookeeper-")):
                self.path(f"/usr/bin/{name}").symlink_to(f"/base/bin/{name}")
        self.path("/usr/bin/klamm").symlink_to("/klamm")
        for script in [CHECKOUT / "scripts/link-tools", *(CHECKOUT / "docker/scripts").iterdir()]:
            shutil.copy(script, self.path("/usr/share/klamm"))
        self.write("/etc/passwd", "root:x:0:0::/root:/bin/bash\n")
        self.write("/etc/group", "root:x:0:\n")
        self.run("env", f"PATH={PATH}", "/usr/share/klamm/lay-out")
        return self

    def with_java(self):
        """Adds what the full image has beyond the slim one."""
        self.volumes["/opt/klamm/zookeeper"] = _zookeeper_bundle()
        return self

    def launch(self, *arguments):
        self.launch_command("/klamm", "serve", "--container", *arguments)

    def launch_command(self, *command):
        self.path("/dev/shm/klamm-address").unlink(missing_ok=True)
        self.spawn(self._inside([*self._environment(), *command]))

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

    def pause(self):
        os.kill(self._first_pid(), SIGSTOP)
        # nsenter stops itself when its child stops, and resumes the child when it is resumed.
        status = Path(f"/proc/{self.pid}/status")
        wait_until("the stop", lambda: "(stopped)" in status.read_text())

    def send(self, signal):
        os.kill(self._first_pid(), signal)

    def stop(self, how=SIGTERM):
        if self.running:
            self.send(how)
        return self.wait()

    def children(self):
        """The process ids of what the broker has started."""
        threads = Path(f"/proc/{self._first_pid()}/task").iterdir()
        return [int(it) for thread in threads for it in (thread / "children").read_text().split()]

    def uid(self):
        """Real, effective and saved, which must agree."""
        (uid,) = self._ids("Uid")
        return uid

    def gids(self):
        """Of every group whose rights the broker has."""
        return self._ids("Gid") | self._ids("Groups")

    def is_healthy(self):
        """What the image's health check says. It needs `lay_out`, and a running command."""
        enter = ["nsenter", f"--target={self._first_pid()}", "--mount", "--net", "--pid", "--root"]
        try:
            run([*enter, "--wd", *self._environment(), "/usr/share/klamm/healthcheck"])
        except ProgramFailed as failure:
            assert "klamm: the broker" in failure.output, failure.output
            return False
        return True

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

    def _environment(self):
        variables = {"PATH": PATH} | self.variables
        return ["env", "-i", *(f"{name}={text}" for name, text in variables.items())]

    def _ids(self, field):
        lines = Path(f"/proc/{self._first_pid()}/status").read_text().splitlines()
        return {
            int(it) for line in lines if line.startswith(f"{field}:") for it in line.split()[1:]
        }

    def _first_pid(self):
        return int(Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text())

    def _inside(self, command):
        mounts = {"/klamm": klamm_binary(), self._system_dir: "/usr"}
        mounts |= {device: device for device in DEVICES} | self.volumes
        for inside in ["/proc", self._system_dir, *self.volumes]:
            self.path(inside).mkdir(parents=True, exist_ok=True)
        steps = [["mount", "--bind", source, self.path(at)] for at, source in mounts.items()]
        steps += [["mount", "-t", "proc", "proc", self.path("/proc")], ["hostname", self.host_name]]
        user = [f"--userspec={self.user}", f"--groups={self.groups}"]
        steps += [["exec", "chroot", *user, self._root, *command]]
        script = " && ".join(shlex.join(map(str, step)) for step in steps)
        return [*self._network.enter, "unshare", "--mount", "--uts", "sh", "-c", script]
