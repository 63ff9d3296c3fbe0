"""The tools that go straight to ZooKeeper, beside those of Kafka 3.9."""

import re
import subprocess

import pytest

from harness.java import KAFKA_3
from harness.ports import Port
from harness.process import clean_environment, tethered
from harness.wait import PATIENCE
from harness.zookeeper import ZooKeeper
from support.tools import Ran

SHELL = "org.apache.zookeeper.ZooKeeperMainWithTlsSupportForKafka"


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    server = ZooKeeper(tmp_path_factory.mktemp("zookeeper"))
    server.start()
    yield server.address
    server.close()


def kafka_3(main_class, *arguments, stdin=""):
    java, *rest = KAFKA_3.command(main_class, *arguments)
    done = subprocess.run(
        tethered([java, "-Duser.timezone=UTC", *rest]),
        input=stdin,
        capture_output=True,
        text=True,
        env=clean_environment(),
        timeout=PATIENCE,
        check=False,
    )
    return Ran(done.returncode, done.stdout, done.stderr)


def kafkas_shell(hosts, stdin):
    # Without the wait, the note of the connection may fall among the first answers.
    return kafka_3(SHELL, "-server", hosts, "-waitforconnection", stdin=stdin)


def answers(ran):
    """The lines that are neither a greeting nor a log's."""
    noise = r"(?m)^(Connecting to|Welcome|JLine|WATCHER|WatchedEvent|\d\d:\d\d:|$).*\n"
    return ran.status, re.sub(noise, "", ran.out), re.sub(noise, "", ran.err)


def test_the_shell_changes_and_reads_the_tree_as_kafkas_does(native, hosts):
    changes = """
        create /@ 'two words'
        create /@ again
        create /@/b {"a":1}
        create /@/b/c x
        create /@/a x
        create -s /@/a/n- x
        create /@/none/x x
        create /@/d x
        create /@/d/e x
        set /@/a new
        set -v 7 /@/a stale
        delete /@/b
        delete -v 0 /@/b/c
        deleteall /@/d
        get /@
        get /@/a
        get /@/b
        ls /@
        ls -R /@
        get /@/none
        quit
        ls /
    """
    changes = "".join(f"{line.strip()}\n" for line in changes.strip().splitlines())
    ours = native(
        "zookeeper-shell", hosts, stdin=changes.replace("@", "ours").replace("\n", "\r\n")
    )
    reads = "stat /ours/a\nget -s /ours/b\nls -s /ours\n"
    theirs = kafkas_shell(hosts, reads + changes.replace("@", "java"))
    read = native("zookeeper-shell", hosts, stdin=reads).ok()
    status, out, err = answers(ours)
    expected = (status, answers(Ran(0, read, ""))[1] + out.replace("ours", "java"))
    assert answers(theirs) == (*expected, err.replace("ours", "java"))
    assert (status, out.splitlines()[:4]) == (1, ["two words", "new", '{"a":1}', "[a, b]"])


def test_one_verb_is_taken_from_the_arguments(native, hosts):
    native("zookeeper-shell", hosts, "create", "/one", "a b").ok()
    ours = native("zookeeper-shell.sh", hosts, "get", "-s", "/one").ok()
    theirs = kafka_3(SHELL, "-server", hosts, "-waitforconnection", "get", "-s", "/one").ok()
    assert ours == theirs
    assert native("zookeeper-shell", f"{hosts}/one", "ls", "/").ok().endswith("\n[]\n")
    assert native("zookeeper-shell", hosts, "fly", "/one").status == 127
    assert native("zookeeper-shell", hosts, "deleteall", "/").status == 1
    # An ACL that cannot be honoured must not leave a znode open to all.
    assert native("zookeeper-shell", hosts, "create", "/two", "x", "world:anyone:r").status == 1
    missing = native("zookeeper-shell", hosts, "stat", "/two")
    assert (missing.status, missing.err) == (1, "Node does not exist: /two\n")


def test_the_shell_gives_up_on_a_zookeeper_that_is_not_there(native):
    nobody = Port()
    failed = native("zookeeper-shell", nobody.address, "-timeout", 200, "ls", "/")
    nobody.release()
    assert failed.status == 1
    assert "did not answer" in failed.err


def test_acls_written_to_the_tree_are_read_by_kafkas_authorizer(native, hosts):
    tree = ["--authorizer-properties", f"zookeeper.connect={hosts}/acls"]
    user = ["--allow-principal", "User:a", "--topic", "t"]
    native("kafka-acls", *tree, "--add", *user, "--producer").ok()
    native("kafka-acls", *tree, "--remove", *user, "--operation", "Create", "--force").ok()
    assert native("kafka-acls", *tree, "--add", *user, "--topic", "a/b").status == 1
    ours = native("kafka-acls", *tree, "--list").ok()
    theirs = kafka_3("kafka.admin.AclCommand", *tree, "--list").ok()
    parts = r"ResourcePattern\(.*?\)|\(principal.*?\)"
    assert sorted(re.findall(parts, ours)) == sorted(re.findall(parts, theirs))
    assert ours.count("\t(") == 2
