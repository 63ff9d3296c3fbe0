"""The commands of docs/queues.md, run as they are written."""

from itertools import pairwise

import pytest

from harness.wait import wait_until
from support.manual import follow, read_page, take

pytestmark = pytest.mark.manual


def steps():
    """Each block of commands, and any block of their output that follows it directly."""
    for block, following in pairwise([*read_page("queues.md").blocks, None]):
        if block.language == "sh":
            # Two fences and an empty line lie between the two texts.
            next_line = block.line + block.text.count("\n") + 3
            is_output = following and (following.language, following.line) == ("text", next_line)
            yield take(block), following.text if is_output else ""


@pytest.mark.klamm_only("Kafka stores a start offset later than the page shows it")
def test_the_commands_print_what_the_page_shows(new_cluster, tmp_path):
    cluster = new_cluster(settings={"group.initial.rebalance.delay.ms": 0})
    cluster.start()

    def run(commands):
        printed = follow(commands.replace("localhost:9092", cluster.bootstrap), tmp_path, {})
        assert "Error" not in printed, commands
        return printed.split()

    assert sum(bool(shown) for _, shown in steps()) >= 4
    for commands, shown in steps():
        if "--describe" in commands and shown:
            # The start offset passes a rejected record a moment after its dead letter is written.
            wait_until(shown, lambda it=commands, to=shown: run(it) == to.split())
        else:
            printed = run(commands)
            assert not shown or printed == shown.split()
