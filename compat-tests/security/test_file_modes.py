"""Only their owner can read the files that hold credentials."""

import json
import stat

import pytest

from harness.broker import klamm_binary
from harness.process import ProgramFailed, run

pytestmark = pytest.mark.klamm_only("Kafka has no embedded store")

NO_UMASK = ["sh", "-c", 'umask 0 && exec "$@"', "sh"]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def stopped(new_cluster):
    """A broker that has created its store, with no umask to help."""
    (broker,) = new_cluster().brokers
    broker.wrapper = NO_UMASK
    broker.start()
    broker.terminate()
    return broker


def export(broker, output):
    return run([*NO_UMASK, klamm_binary(), "metadata", "export", broker.settings_file, *output])


def test_new_store_is_private(stopped):
    files = stopped.log_dirs[0].glob("*klamm-metadata*")

    assert {file.name: mode(file) for file in files} == {"klamm-metadata.redb": 0o600}


def test_store_that_others_can_read_is_made_private(stopped):
    store = stopped.log_dirs[0] / "klamm-metadata.redb"
    store.chmod(0o664)

    stopped.start()

    assert mode(store) == 0o600


def test_export_is_private_even_where_it_replaces_an_open_file(stopped, tmp_path):
    directory = tmp_path / "exports"
    directory.mkdir()
    new, old, link = directory / "new.json", directory / "old.json", directory / "link.json"
    old.write_text("earlier")
    old.chmod(0o666)
    link.symlink_to(old)

    with old.open() as opened_earlier:
        assert export(stopped, ["--output", new]) == export(stopped, ["--output", link]) == ""
        assert opened_earlier.read() == "earlier"

    assert {file: mode(file) for file in directory.iterdir()} == dict.fromkeys(
        [new, old, link], 0o600
    )
    assert new.read_text() == old.read_text() == export(stopped, [])
    assert "/cluster/id" in json.loads(new.read_text())["znodes"]


def test_export_that_cannot_be_written_names_the_file(stopped, tmp_path):
    with pytest.raises(ProgramFailed, match=r"cannot write .*missing/tree\.json"):
        export(stopped, ["--output", tmp_path / "missing" / "tree.json"])
