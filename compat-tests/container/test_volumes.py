"""Which directory a container's broker takes, and as whom."""

import os

import pytest

NO_DELAY = {"KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS": "0"}
ANONYMOUS = f"volumes/{'0123456789abcdef' * 4}/_data"


def owners(directory):
    return {path.lstat().st_uid for path in [directory, *directory.rglob("*")]}


@pytest.mark.parametrize(
    ("mount", "data", "owner", "user"),
    [
        ("/var/lib/kafka/data", ".", 1000, 1000),
        ("/bitnami", "kafka/data", 1001, 1001),
        ("/bitnami/kafka", "data", 4242, 4242),
        ("/kafka/data", "1", 1001, 1001),
        ("/kafka", "kafka-logs-kafka", 0, 1000),
        ("/tmp/kraft-combined-logs", ".", 0, 1000),
    ],
)
def test_a_mounted_path_is_used_as_its_owner(container, volume, mount, data, owner, user):
    mounted = volume(owner)
    mounted.chmod(0o700)

    broker = container(volumes={mount: mounted}).start()

    assert (mounted / data / "meta.properties").exists()
    assert broker.uid() == user
    assert owners(mounted / data) == {user}


def test_roots_data_is_found_under_a_new_host_name(container, volume):
    mounted, outside = volume(), volume()
    broker = container(NO_DELAY, {"/kafka": mounted, "/outside": outside}).start()
    broker.produce(["kept"])
    broker.stop()
    for path in mounted.rglob("*"):
        os.chown(path, 0, 0)
    (mounted / "kafka-logs-kafka" / "link").symlink_to("/outside")
    broker.host_name = "renamed"

    assert broker.start().consume() == ["kept"]
    assert [path.name for path in mounted.iterdir()] == ["kafka-logs-kafka"]
    assert (broker.uid(), owners(outside)) == (1000, {0})


def test_a_users_link_does_not_have_roots_directory_given_away(container, volume):
    mounted, outside = volume(1001), volume()
    (outside / "file").touch()
    (mounted / "data").symlink_to("/outside")
    os.lchown(mounted / "data", 1001, 0)
    broker = container(volumes={"/bitnami/kafka": mounted, "/outside": outside})

    assert "Permission denied" in broker.refusal()
    assert owners(outside) == {0}


def test_brokers_that_share_a_volume_keep_to_their_own_data(container, volume):
    shared = {"/kafka": volume()}
    container({"KAFKA_BROKER_ID": "1"}, shared).start().stop()
    second = container({"KAFKA_BROKER_ID": "2"}, shared)
    second.host_name = "renamed"
    second.start().stop()
    third = container({"KAFKA_BROKER_ID": "2"}, shared)
    third.host_name = "localhost"

    assert "kafka-logs-renamed" in third.start().output()
    third.stop()
    del third.variables["KAFKA_BROKER_ID"]
    assert '"/kafka/kafka-logs-kafka", "/kafka/kafka-logs-renamed"] holds data' in third.refusal()


def test_two_mounted_paths_are_ambiguous_until_one_holds_data(container, volume):
    broker = container(volumes={"/var/lib/kafka/data": volume(), "/bitnami": volume()})
    assert "is mounted: set KAFKA_LOG_DIRS" in broker.refusal()

    broker.variables["KAFKA_LOG_DIRS"] = "/bitnami/kafka/data"
    broker.start().stop()
    broker.variables.clear()

    broker.start()
    assert not any(broker.volumes["/var/lib/kafka/data"].iterdir())


def test_an_anonymous_volume_is_no_rival(container, volume):
    named = volume()

    container(volumes={"/var/lib/kafka/data": volume(name=ANONYMOUS), "/bitnami": named}).start()

    assert (named / "kafka/data/meta.properties").exists()


def test_a_broker_does_not_start_empty_beside_its_data(container, volume):
    broker = container(volumes={"/kafka/data": volume()})
    broker.start().stop()
    broker.variables["KAFKA_LOG_DIRS"] = "/kafka/data"

    assert 'It holds no data, but "/kafka/data/1" does' in broker.refusal()


def test_a_broker_does_not_start_empty_beside_krafts_data(container, volume):
    old, new = volume(1000), volume()
    (old / "meta.properties").write_text("version=1\nnode.id=1\ncluster.id=other\n")
    broker = container({"KAFKA_LOG_DIRS": "/new"}, {"/var/lib/kafka/data": old, "/new": new})

    assert 'It holds no data, but "/var/lib/kafka/data" does' in broker.refusal()
    assert [path.name for path in [*old.iterdir(), *new.iterdir()]] == ["meta.properties"]


def test_a_given_user_is_kept(container, volume):
    broker = container(volumes={"/bitnami": volume(4242)})
    broker.user = "4242:4242"

    assert broker.start().uid() == 4242
