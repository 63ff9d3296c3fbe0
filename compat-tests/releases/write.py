"""Has `KLAMM_BIN` store some of everything, kills it, and packs what it leaves.

scripts/python -m releases.write COMMIT
"""

import json
import sys
import tarfile
from pathlib import Path

from differential.requests import delete_records
from harness.cluster import Cluster
from harness.wait import wait_until
from support import consumer_protocol
from support.api import GROUP_RESOURCE, Api, Error
from support.batches import CODECS, batch, now_ms, values_in
from support.groups import Group
from support.rights import ZOOKEEPER_AUTHORIZER, acl, succeed
from support.scram import SCRAM_SETTINGS, set_password
from support.secured import listen
from support.transactions import Transactional
from support.tree import Tree

ARCHIVES = Path(__file__).with_name("archives")
STORES = ["embedded", "zookeeper"]
# What the broker chose for itself, such as ids.
FACTS = "facts.json"

# An archive must read the same however old it is: nothing expires, and nothing looks for what has.
LONGEST = 2**31 - 1
SETTINGS = {
    **consumer_protocol.SETTINGS,
    **SCRAM_SETTINGS,
    "authorizer.class.name": ZOOKEEPER_AUTHORIZER,
    "super.users": "User:ANONYMOUS",
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "log.cleaner.backoff.ms": 100,
    "offsets.retention.minutes": LONGEST,
    "producer.id.expiration.check.interval.ms": LONGEST,
    "transaction.remove.expired.transaction.cleanup.interval.ms": LONGEST,
}
HOUR_MS, LONG_AGO = 3_600_000, 1_700_000_000_000
TOPICS = {
    "plain": {"retention.ms": "-1", "segment.ms": str(HOUR_MS), "index.interval.bytes": "0"},
    "compacted": {
        "cleanup.policy": "compact",
        "min.cleanable.dirty.ratio": "0.01",
        "segment.ms": str(HOUR_MS),
    },
    "transactional": {"retention.ms": "-1", "segment.ms": str(HOUR_MS // 2)},
}
# The version of EndTxn and of Produce, for a transactional id of each protocol.
TRANSACTIONS = {"classic": (4, 11), "v2": (5, 12)}
GROUP_CONFIG = "consumer.session.timeout.ms", "280000"
USER, PASSWORD = "alice", "alice-secret"


def configure(cluster):
    """Returns the address of the listener for SCRAM."""
    if cluster.zookeeper:
        cluster.zookeeper.settings["preAllocSize"] = 64  # In KiB, of its transaction log.
    return listen(cluster.brokers[0], SASL="SASL_PLAINTEXT")["SASL"]


def at(step):
    """Times so far apart that each step starts a segment."""
    return LONG_AGO + 2 * step * HOUR_MS


def plain_batch(index, producer):
    codec = list(CODECS)[index]
    options = {"codec": codec, "producer": tuple(producer), "sequence": index}
    return batch(codec.encode() * 100, timestamps=[at(index)], **options)


def _write_records(api):
    producer = api.new_producer()
    for index in range(len(CODECS)):
        api.append("plain", plain_batch(index, producer))
    succeed(api, "DeleteRecords", 2, delete_records("plain", 1))
    for step, value in enumerate([b"a1", b"b1", b"a2", b"c1"]):
        api.append("compacted", batch(value, key=value[:1], timestamps=[at(step)]))
    wait_until("compaction", lambda: b"a1" not in values_in(api.fetch("compacted").records))
    return producer


def _write_transactions(api):
    producers = {name: _commit_and_abort(api, name) for name in TRANSACTIONS}
    # Only a segment that has rolled has its aborted transactions in a file.
    api.append("transactional", batch(b"after", timestamps=[now_ms() + HOUR_MS * 3 // 4]))
    return producers


def _commit_and_abort(api, name):
    (end, produce), transaction = TRANSACTIONS[name], Transactional(api, name)
    for value, outcome in ((b"committed", True), (b"aborted", False)):
        if name == "classic":
            assert transaction.add("transactional") == [Error.NONE]
        assert transaction.produce("transactional", value, version=produce) == Error.NONE
        assert transaction.end(outcome, version=end) == Error.NONE
    return transaction.producer


def _write_groups(api):
    classic = Group(api, "classic")
    joined = classic.settle()
    member = {"member_id": joined.member_id, "generation_id_or_member_epoch": joined.generation_id}
    assert classic.commit("plain", 2, metadata="mine", **member) == Error.NONE
    assert consumer_protocol.ScriptedMember(api, "consumer", "plain").commit(3) == Error.NONE
    configs = [dict(zip(("name", "value"), GROUP_CONFIG, strict=True))]
    resource = {"resource_type": GROUP_RESOURCE, "resource_name": "consumer", "configs": configs}
    succeed(api, "IncrementalAlterConfigs", 1, {"resources": [resource]})
    return {"member_id": joined.member_id, "generation_id": joined.generation_id}


def _fill(api):
    for name, config in TOPICS.items():
        api.create_topic(name=name, config=config)
    set_password(api, USER, PASSWORD)
    succeed(api, "CreateAcls", 3, {"creations": [acl(USER, "Topic", "Write", "plain")]})
    return {
        "cluster_id": api.cluster().cluster_id,
        "topic_ids": {name: str(api.topic(name).topic_id) for name in TOPICS},
        "producer": _write_records(api),
        "transactions": _write_transactions(api),
        "classic_member": _write_groups(api),
    }


def _kill(cluster):
    """Returns the directories that hold data."""
    (broker,) = cluster.brokers
    folder = broker.partition_dir("transactional", 0)
    wait_until("the rolled segment's files", lambda: any(folder.glob("*.txnindex")))
    broker.kill()
    if not cluster.zookeeper:
        return broker.log_dirs
    # Or else every test would have to wait this out.
    with Tree(cluster) as tree:
        wait_until("the broker's session to end", lambda: not tree.exists("/brokers/ids/1"))
    cluster.zookeeper.kill()
    return [*broker.log_dirs, cluster.zookeeper.settings["dataDir"]]


def write(archive, store):
    cluster = Cluster(settings=SETTINGS, zookeeper=store == "zookeeper")
    configure(cluster)
    with cluster:
        facts = cluster.directory / FACTS
        facts.write_text(json.dumps(_fill(Api(cluster.bootstrap)), indent=2))
        paths = [facts, *_kill(cluster)]
        with tarfile.open(archive, "x:xz") as packed:
            for path in paths:
                packed.add(path, path.relative_to(cluster.directory))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for store in STORES:
        write(ARCHIVES / f"{sys.argv[1]}.{store}.tar.xz", store)
