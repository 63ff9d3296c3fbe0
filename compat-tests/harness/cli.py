"""scripts/cluster: a local cluster that stays up until it is stopped.

`start` leaves a supervisor process behind. It owns the servers, and holds a lock for as long as
it lives, so a stale state file never leads `stop` to signal another process.
"""

import argparse
import contextlib
import fcntl
import json
import os
import signal
import sys
import traceback
from pathlib import Path
from typing import IO, Any, NoReturn

from harness.cache import CACHE
from harness.cluster import Cluster, Product
from harness.java import Jvm, tool_command, tool_names


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("scripts/cluster", description="Runs local brokers.")
    named = argparse.ArgumentParser(add_help=False)
    named.add_argument("--name", default="default", help="to keep several clusters apart")
    commands = parser.add_subparsers(required=True)

    start = commands.add_parser("start", parents=[named], help="start a cluster with empty disks")
    start.set_defaults(action=_start)
    start.add_argument(
        "product",
        nargs="?",
        default=Product.KLAMM.value,
        choices=[product.value for product in Product],
        help="Klamm (the default), Kafka 4 on KRaft, or Kafka 3.9 on ZooKeeper",
    )
    start.add_argument("--brokers", type=int, default=1, help="several Klamm brokers use ZooKeeper")
    start.add_argument("--zookeeper", action="store_true", help="use it for one Klamm broker too")
    start.add_argument("--port", type=int, help="of the first broker (default: any free port)")
    start.add_argument("--racks", type=lambda text: text.split(","), default=[], metavar="A,B,C")
    start.add_argument("--log-dirs", type=int, default=1, metavar="N")
    start.add_argument(
        "--override", type=_setting, action="append", default=[], metavar="KEY=VALUE"
    )
    start.add_argument("--benchmark", action="store_true", help="Kafka's production JVM flags")

    status = commands.add_parser("status", parents=[named], help="print addresses, pids and logs")
    status.set_defaults(action=_status)
    stop = commands.add_parser("stop", parents=[named], help="stop a cluster and delete its data")
    stop.set_defaults(action=_stop)

    tool = commands.add_parser("tool", help="run one of Kafka's command-line tools")
    tool.set_defaults(action=_tool)
    tool.add_argument("script", choices=tool_names(), metavar="SCRIPT", help="%(choices)s")
    tool.add_argument("arguments", nargs=argparse.REMAINDER)
    return parser


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return key, value


def _state_file(name: str) -> IO[str]:
    (CACHE / "clusters").mkdir(parents=True, exist_ok=True)
    return (CACHE / "clusters" / f"{name}.json").open("a+")


def _is_supervised(state: IO[str]) -> bool:
    """Whether a supervisor holds the lock. If not, we hold it now."""
    try:
        fcntl.flock(state, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _read(state: IO[str], name: str) -> Any:
    if not _is_supervised(state):
        sys.exit(f"Cluster {name!r} is not running.")
    state.seek(0)
    return json.loads(state.read() or sys.exit(f"Cluster {name!r} is still starting."))


def _start(args: argparse.Namespace) -> None:
    if args.racks and len(args.racks) != args.brokers:
        sys.exit("--racks needs one rack for each broker.")
    with _state_file(args.name) as state:
        if _is_supervised(state):
            sys.exit(f"Cluster {args.name!r} is already running.")
        state.truncate(0)
        started, announce = os.pipe()
        if os.fork() == 0:
            _supervise(args, state, announce)
    os.close(announce)
    if not os.read(started, 1):
        sys.exit(1)
    _status(args)


def _supervise(args: argparse.Namespace, state: IO[str], announce: int) -> NoReturn:
    os.setsid()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        with _configure(args) as cluster:
            json.dump(_describe(cluster), state)
            state.flush()
            null = os.open(os.devnull, os.O_RDWR)
            for standard_stream in range(3):
                os.dup2(null, standard_stream)
            os.write(announce, b"!")
            with contextlib.suppress(SystemExit):
                signal.pause()
    except Exception as error:
        print(*traceback.format_exception_only(error), file=sys.stderr)
    sys.exit(0)


def _configure(args: argparse.Namespace) -> Cluster:
    return Cluster(
        Product(args.product),
        args.brokers,
        settings=dict(args.override),
        zookeeper=args.zookeeper,
        racks=args.racks,
        log_dirs=args.log_dirs,
        jvm=Jvm.BENCHMARK if args.benchmark else Jvm.TEST,
        first_port=args.port,
    )


def _describe(cluster: Cluster) -> dict[str, object]:
    return {
        "supervisor": os.getpid(),
        "bootstrap": cluster.bootstrap,
        "servers": [(s.name, s.address, s.pid, str(s.log)) for s in cluster.servers],
    }


def _status(args: argparse.Namespace) -> None:
    with _state_file(args.name) as state:
        cluster = _read(state, args.name)
    for name, address, pid, log in cluster["servers"]:
        # A server that has exited stays a zombie of the supervisor, with no command line.
        life = f"pid {pid}" if Path(f"/proc/{pid}/cmdline").read_bytes() else "exited"
        print(f"{name:12} {address:16} {life:12} {log}")
    print(f"bootstrap.servers={cluster['bootstrap']}")


def _stop(args: argparse.Namespace) -> None:
    with _state_file(args.name) as state:
        os.kill(_read(state, args.name)["supervisor"], signal.SIGTERM)
        fcntl.flock(state, fcntl.LOCK_EX)


def _tool(args: argparse.Namespace) -> None:
    os.execvp("java", tuple(tool_command(args.script, *args.arguments)))


if __name__ == "__main__":
    arguments = _parser().parse_args()
    arguments.action(arguments)
