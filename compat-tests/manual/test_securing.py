"""The commands of docs/securing.md, and the one of docs/security.md that needs its cluster."""

import json

from support.reader import MARKS, blocks, reader_fixture  # noqa: F401

pytestmark = MARKS


def test_the_steps_build_a_cluster_that_admits_only_what_they_allow(reader):
    *steps, stop = blocks("securing.md")
    read, refused = blocks("securing.md", language="text")
    (allow_alice,) = blocks("security.md", "ACLs")
    # `wait` with no argument returns once ZooKeeper, the shell's last job, has exited.
    *printed, alice, _, _ = reader.run_all([*steps, allow_alice, stop, "wait"])
    _, _, _, users, brokers, _, rights, console, own, other, events = printed

    assert users.out.splitlines() == [f'Set the password of "{it}".' for it in ["broker", "admin"]]
    assert brokers.out.split() == ["ready"] * 3
    assert rights.out.count("principal=User:shop") == 5
    status, topics = console.out.split("\n", 1)
    assert status == "401"
    assert [topic["name"] for topic in json.loads(topics)["topics"]] == ["orders"]
    assert own.out + own.err == read
    assert other.err + other.out == refused
    assert 'Describe on Topic "payroll": denied' in events.out
    assert "name=orders-, patternType=PREFIXED" in alice.out
    assert "principal=User:alice, host=*, operation=WRITE, permissionType=ALLOW" in alice.out
    for broker in [1, 2, 3]:
        assert "Stopped" in (reader.home / f"broker-{broker}.log").read_text()
