"""Where the data goes when the settings file does not say."""

import os
import shutil

import pytest

from harness.broker import klamm_binary
from harness.process import tethered
from support.api import Api
from support.batches import batch
from support.startup import refusal

pytestmark = pytest.mark.klamm_only("Kafka keeps it in /tmp")


@pytest.fixture
def broker(new_cluster):
    """Runs in its home, and sees `broker.tmp` as /tmp."""
    (broker,) = new_cluster().brokers
    del broker.settings["log.dirs"]
    broker.tmp = broker.home / "tmp"
    broker.tmp.mkdir()
    # The program and the home may be under the real /tmp, so both are reached through /mnt.
    (broker.home / "klamm").touch()
    broker.command = lambda: ["./klamm", "serve", broker.settings_file.name]
    binds = 'mount --bind "$0" /mnt && mount --bind "$1" /mnt/klamm && mount --bind /mnt/tmp /tmp'
    mounts = f'{binds} && cd /mnt && shift && exec "$@"'
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", mounts]
    broker.wrapper = [*private, broker.home, klamm_binary(), *tethered([])]
    return broker


def leave_data_in_tmp(broker):
    broker.settings["log.dirs"] = "/tmp/kafka-logs"
    broker.start()
    api = Api(broker.address)
    topic = api.create_topic()
    api.append(topic, batch(b"kept"))
    broker.terminate()
    del broker.settings["log.dirs"]
    broker.log.unlink()
    return topic


def test_new_data_goes_to_the_working_directory(broker):
    broker.start()

    assert (broker.home / "klamm-data" / "meta.properties").exists()
    assert list(broker.tmp.iterdir()) == []
    assert "/mnt/klamm-data" in broker.output()


def test_data_that_is_in_tmp_already_is_used_there(broker):
    topic = leave_data_in_tmp(broker)

    broker.start()

    assert [record.value for record in Api(broker.address).read_all(topic)] == [b"kept"]
    assert "/tmp/kafka-logs" in broker.output() and not (broker.home / "klamm-data").exists()


def test_another_brokers_data_in_tmp_is_left_alone(broker):
    leave_data_in_tmp(broker)
    broker.settings["broker.id"] = 2

    broker.start()

    assert "broker.id=2" in (broker.home / "klamm-data" / "meta.properties").read_text()


def test_data_in_both_places_stops_start_up(broker):
    leave_data_in_tmp(broker)
    shutil.copytree(broker.tmp / "kafka-logs", broker.home / "klamm-data")

    assert "set log.dirs" in refusal(broker)


def test_data_that_another_user_left_in_tmp_stops_start_up(broker):
    leave_data_in_tmp(broker)
    os.chown(broker.tmp / "kafka-logs", 4321, 4321)

    assert "another user" in refusal(broker)
