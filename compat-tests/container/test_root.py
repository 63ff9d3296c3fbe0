"""What a container that starts as root does with root's rights."""

import os

import pytest

from harness.process import ProgramFailed
from harness.wait import wait_until

NO_DELAY = {"KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS": "0"}
DATA = "/var/lib/kafka/data"


def test_a_command_variable_runs_without_root_or_its_groups(container):
    broker = container(HOSTNAME_COMMAND="echo $(id -u) $(id -G) | tr ' ' -")
    broker.groups = "0,4,27"

    assert broker.start().metadata()["brokers"][0]["name"] == "1000-1000:9092"


@pytest.mark.parametrize("owner", [0, 1001])
def test_the_broker_has_none_of_roots_groups(container, volume, owner):
    broker = container(volumes={DATA: volume(owner)})
    broker.groups = "0,4,27"

    assert broker.start().gids() == {owner or 1000}


def test_only_the_brokers_files_change_hands(container, volume):
    mounted = volume()
    broker = container(NO_DELAY, {DATA: mounted}).start()
    broker.produce(["kept"])
    broker.stop()
    names = ["notes", "backups/dump", "events-0/notes"]
    for name in names:
        (mounted / name).parent.mkdir(exist_ok=True)
        (mounted / name).touch(0o600)
    (mounted / "meta.properties.tmp").hardlink_to(mounted / "notes")
    for path in [mounted, *mounted.rglob("*")]:
        os.chown(path, 0, 0)

    assert broker.start().consume() == ["kept"]

    foreign = [mounted / name for name in [*names, "backups"]]
    assert {path.stat().st_uid for path in foreign} == {0}
    broker.user, broker.groups = "1000:1000", "1000"
    with pytest.raises(ProgramFailed, match="not permitted"):
        broker.run("mv", f"{DATA}/notes", f"{DATA}/moved")


def test_a_private_directory_above_the_data_stays_roots(container, volume):
    private = volume()
    (private / "secret").touch()
    private.chmod(0o700)
    broker = container({"KAFKA_LOG_DIRS": "/private/data"}, {"/private": private})

    assert "Permission denied" in broker.refusal()
    assert (private.stat().st_uid, private.stat().st_mode & 0o777) == (0, 0o700)


@pytest.mark.parametrize("directory", ["/etc", "/etc/new", "/var/../etc"])
def test_a_settings_file_cannot_have_a_system_directory_given_away(container, directory):
    broker = container()
    broker.write("/bitnami/kafka/config/server.properties", f"log.dirs={directory}")

    broker.refusal()

    assert "/etc is the system's" in broker.output()
    inside = [broker.path("/etc"), *broker.path("/etc").iterdir()]
    assert {(path.stat().st_uid, path.stat().st_gid) for path in inside} == {(0, 0)}


def test_root_does_not_write_through_a_link_in_shared_memory(container):
    broker = container()
    broker.write("/etc/secret", "kept")
    plant = "ln -s /etc/secret /dev/shm/klamm-address"
    broker.launch_command("bash", "-c", f"{plant} && exec /klamm serve --container")
    wait_until("the broker", lambda: broker.check_running() or "is serving" in broker.output())

    assert broker.path("/etc/secret").read_text() == "kept"


@pytest.mark.parametrize("user", ["1000:1000", "1001:0"])
def test_no_other_user_can_change_the_commands_that_root_runs(container, user):
    image = container().lay_out()
    image.user = user
    commands = ["/etc/confluent/docker/configure", "/etc/confluent/docker/run"]
    commands += ["/etc/kafka/docker/run", "/opt/bitnami/scripts/kafka/setup.sh"]
    commands += ["/kafka/bin/kafka-topics.sh", "/opt/kafka/bin/kafka-server-start.sh"]
    # A script is changed by writing it, or by moving it or a directory above it away.
    attempt = """for path; do
      [[ -x $path ]] || echo "$path is missing"
      [[ ! -w $path ]] || echo "$path is writable"
      while [[ $path ]]; do
        mv "$path" "$path.old" 2>/dev/null && echo "$path moved"
        path=${path%/*}
      done
    done"""

    assert image.run("bash", "-c", attempt, "-", *commands) == ""
    image.run("touch", "/etc/kafka/client.properties", "/kafka/kafka-logs")
