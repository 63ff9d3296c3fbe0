"""Describing and changing SCRAM credentials."""

from differential.script import scenario
from harness.wait import wait_until

ALTER, DESCRIBE = "AlterUserScramCredentials", "DescribeUserScramCredentials"
SHA_256, SHA_512 = 1, 2


def credential(name, mechanism=SHA_256, iterations=4096):
    secrets = {"salt": b"salt", "salted_password": bytes(32)}
    return {"name": name, "mechanism": mechanism, "iterations": iterations} | secrets


def users(*names):
    return {"users": [{"name": name} for name in names]}


def create(broker, word, mechanism=SHA_256):
    name = broker.name(word)
    broker.call(ALTER, {"upsertions": [credential(name, mechanism, 8192)]})
    wait_until(name, lambda: broker.call(DESCRIBE, users(name)).results[0].error_code == 0)
    return name


@scenario(ALTER)
def alter(broker):
    name, known = broker.name("user"), create(broker, "known")
    deletion = {"name": known, "mechanism": SHA_256}
    for label, fields in {
        "nothing": {},
        "no name": {"upsertions": [credential("")]},
        "unknown mechanism": {"upsertions": [credential(name, mechanism=9)]},
        "too few iterations": {"upsertions": [credential(name, iterations=4095)]},
        "too many iterations": {"upsertions": [credential(name, iterations=16385)]},
        "twice": {"upsertions": [credential(name)] * 2},
        "set and deleted": {"upsertions": [credential(known)], "deletions": [deletion]},
        "missing credential": {"deletions": [deletion | {"mechanism": SHA_512}]},
        "set": {"upsertions": [credential(name)]},
        "deleted": {"deletions": [deletion]},
    }.items():
        broker.ask(label, fields)
    both = [credential(name, mechanism) for mechanism in (SHA_256, SHA_512)]
    broker.ask("both mechanisms", {"upsertions": both}, differs={"both-mechanisms": "error_"})


@scenario(DESCRIBE)
def describe(broker):
    name = create(broker, "user", SHA_512)
    broker.ask("known", users(name))
    broker.ask("unknown", users(broker.name("nobody")))
    broker.ask("no name", users(""))
    broker.ask("twice", users(name, name))
