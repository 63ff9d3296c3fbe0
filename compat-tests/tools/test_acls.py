"""kafka-acls, beside Kafka's."""

import re

import pytest

from harness.wait import wait_until
from support.rights import Guarded
from support.tools import Comparison


@pytest.fixture(scope="module")
def guarded(new_shared_cluster):
    cluster = new_shared_cluster()
    yield Guarded(cluster, ["alice"])
    cluster.stop()


@pytest.fixture
def acls(java, native, guarded):
    both = Comparison(java, native, guarded.address)

    def compare(arguments):
        return both(f"acls {arguments}", normalise=in_order)

    compare.both = both
    return compare


def in_order(output):
    """Kafka prints the resources, and the entries of each, in the order of a hash table."""

    def sort_entries(found):
        return "".join(sorted(found[0].splitlines(keepends=True)))

    output = re.sub(r"(\t\(principal.*\n)+", sort_entries, output)
    return "".join(sorted(re.split(r"(?m)^(?=Current|Adding|Acl )", output)))


def wait_for_entries(acls, resources, count):
    """A broker of Kafka's may answer before a change is in force."""
    for name in acls.both.sides:

        def is_listed(name=name):
            return acls.both.run(name, f"acls --list {resources}").ok().count("\t(") == count

        wait_until(f"{count} entries", is_listed)


def test_acls_are_added_listed_and_removed(acls):
    rights = "--allow-principal User:@ --allow-principal User:b --operation read --operation WRITE"
    hosts = "--allow-host 127.0.0.2 --deny-principal User:c --deny-host 127.0.0.3"
    assert acls(f"--add --topic @ {rights} {hosts}").count("\t(") == 6
    wait_for_entries(acls, "--topic @", 6)
    assert acls(f"--add --topic @ {rights} {hosts} --operation Alter").count("already exists") == 6
    acls("--add --topic @ --resource-pattern-type PREFIXED --allow-principal User:@")
    wait_for_entries(acls, "--topic @ --resource-pattern-type any", 10)
    assert acls("--list --topic @ --resource-pattern-type any").count("Current ACLs") == 2
    assert "PREFIXED" in acls("--list --topic @x --resource-pattern-type match")
    assert acls("--list --principal User:@").count("\t(") == 4

    assert acls(f"--remove --force --topic @ {rights} {hosts}") == ""
    wait_for_entries(acls, "--topic @", 3)
    assert acls("--list --topic @").count("operation=ALTER") == 3
    acls("--remove --force --topic @ --resource-pattern-type any")
    wait_for_entries(acls, "--topic @ --resource-pattern-type any", 0)
    assert acls("--list --topic @") == ""


def test_roles_and_every_kind_of_resource(acls):
    user = "--allow-principal User:@"
    producer = f"{user} --producer --idempotent --topic @ --transactional-id @"
    assert acls(f"--add {producer} --consumer --group @").count("\t(") == 8
    acls(f"--add {user} --cluster kafka-cluster --operation DescribeConfigs")
    acls(f"--add {user} --delegation-token @ --operation Describe")
    acls(f"--add {user} --user-principal User:@ --operation CreateTokens")
    wait_for_entries(acls, "--principal User:@", 11)
    assert acls("--list --principal User:@").count("Current ACLs") == 6
    acls(f"--remove --force {producer}")
    wait_for_entries(acls, "--principal User:@", 5)
    assert "operation=WRITE" not in acls("--list --principal User:@")


def test_mistakes_are_refused(acls):
    for arguments, named in [
        ("--add --topic @", "--allow-principal"),
        ("--add --allow-principal User:a", "resource"),
        ("--add --topic @ --allow-principal alice", "User:alice"),
        ("--add --group @ --allow-principal User:a --operation Write", "Write"),
        ("--add --topic @ --allow-principal User:a --operation Eat", "Eat"),
        ("--add --topic @ --allow-principal User:a --resource-pattern-type any", "prefixed"),
        ("--add --topic @ --allow-principal User:a --consumer", "--group"),
        ("--add --topic @ --deny-principal User:a --producer", "--deny-principal"),
        ("--list --add", "--add"),
        ("--remove --topic @", "--force"),
    ]:
        assert named in acls.both.fail(f"acls {arguments}")


def test_a_user_without_the_right_is_told_so(java, native, guarded, tmp_path):
    (config := tmp_path / "alice.properties").write_text(
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n"
        "sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required "
        'username="alice" password="secret";\n'
    )
    both = Comparison(java, native, guarded.sasl_address)
    assert "ClusterAuthorizationException" in both(f"acls --list --command-config {config}")
    target = ["--bootstrap-server", guarded.sasl_address, "--command-config", config]
    refused = native("kafka-metadata-quorum", *target, "describe", "--status")
    assert (refused.status, refused.out) == (1, "")
    assert "authorization failed" in refused.err


def test_a_removal_takes_no_more_than_was_confirmed(acls):
    def run(arguments, stdin=""):
        return acls.both.ours(f"acls --topic @ {arguments}", stdin)

    acls("--add --topic @ --allow-principal User:a --operation Read --operation Write")
    assert run("--remove --force --operation Read").status == 1
    assert run("--remove --force --producer").status == 1
    assert run("--remove --force --allow-host 127.0.0.2").status == 1
    assert "delete all ACLs" in run("--remove", "n\n").ok()
    wait_for_entries(acls, "--topic @", 2)
    assert (
        "operation=READ" in run("--remove --allow-principal User:a --operation Read", "Y\r\n").ok()
    )
    wait_until("one entry to be left", lambda: run("--list").ok().count("\t(") == 1)
