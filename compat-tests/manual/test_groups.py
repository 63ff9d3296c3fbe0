"""The commands of docs/groups.md."""

from support.api import GROUP_RESOURCE, Api
from support.reader import MARKS, blocks, reader_fixture  # noqa: F401

pytestmark = MARKS


def test_one_group_gets_its_own_session_timeout(reader):
    (alter,) = blocks("groups.md", "Settings of one group")
    api = Api(reader.start_cluster().bootstrap)
    reader.run(alter)
    key = "consumer.session.timeout.ms"
    assert api.configs(GROUP_RESOURCE, "billing")[key].value == "60000"
    assert api.configs(GROUP_RESOURCE, "other")[key].value == "45000"
