"""Creating, growing, moving and deleting topics."""

from differential.requests import append, batch, fetch, metadata
from differential.script import BROKER, NO_SUCH_ID, TIMEOUT_MS, scenario

NAMED_TWICE = {"named-twice": "^responses/"}


def new_topic(name, partitions=1, replicas=1, assignment=None, config=None):
    return {
        "name": name,
        "num_partitions": partitions,
        "replication_factor": replicas,
        "assignments": [
            {"partition_index": index, "broker_ids": brokers} for index, brokers in assignment or []
        ],
        "configs": [{"name": key, "value": value} for key, value in (config or {}).items()],
    }


@scenario(
    "CreateTopics",
    since=1,
    differs={
        "no-stored-min-isr": "/min.insync.replicas/config_source",
        "syncs-by-default": "/flush.messages/value",
    },
)
def creating(broker):
    def create(label, *topics, differs=None, own_words=False, **fields):
        request = {"topics": list(topics), "timeout_ms": TIMEOUT_MS} | fields
        broker.ask(label, request, differs=differs, own_words=own_words)

    plain, placed, dry = broker.name("a.b"), broker.name("placed"), broker.name("dry")
    padded = new_topic(plain, 2, config={"retention.ms": " 1000"})
    create("with settings", padded, differs={"values-as-parsed": "/retention.ms/value"})
    create("by assignment", new_topic(placed, -1, -1, [(1, [BROKER]), (0, [BROKER])]))
    create("defaults, validated only", new_topic(dry, -1, -1), validate_only=True)
    broker.ask("the result", metadata(plain, placed, dry), "Metadata")
    create("exists", new_topic(plain))
    create("exists, validated only", new_topic(plain), validate_only=True)
    create("collides", new_topic(broker.name("a_b")))
    create("named twice", new_topic(dry), new_topic(dry))
    create("no topics")
    for name in ("", ".", "..", "no spaces", "x" * 250, "__cluster_metadata"):
        create(f"named {name[:20]!r}", new_topic(name), validate_only=True)
    for label, arguments in {
        "no partitions": (0, 1),
        "negative partitions": (-2, 1),
        "no replicas": (1, 0),
        "negative replicas": (1, -2),
        "neither": (0, 0),
        "an assignment and a count": (1, -1, [(0, [BROKER])]),
        "an assignment and a factor": (-1, 1, [(0, [BROKER])]),
        "an unknown broker": (-1, -1, [(0, [7])]),
        "a broker twice": (-1, -1, [(0, [BROKER, BROKER])]),
        "no brokers": (-1, -1, [(0, [])]),
        "a gap": (-1, -1, [(0, [BROKER]), (2, [BROKER])]),
    }.items():
        create(label, new_topic(dry, *arguments))
    if not broker.is_beside_kafka_3:  # It runs out of memory.
        create("too many partitions", new_topic(dry, 2**31 - 1, 1))
    create("too many replicas", new_topic(dry, 1, 2), own_words=True)
    for key, value in (("no.such.key", "1"), ("retention.ms", "soon"), ("retention.ms", None)):
        create(f"{key}={value}", new_topic(dry, config={key: value}))


@scenario("CreateTopics", until=0)
def creating_without_validation(broker):
    for label, topic in {
        "with settings": new_topic(broker.name("plain"), 2, config={"retention.ms": "1000"}),
        "exists": new_topic(broker.name("plain")),
        "illegal name": new_topic("no spaces"),
        "no partitions": new_topic(broker.name("empty"), 0),
        "bad setting": new_topic(broker.name("bad"), config={"retention.ms": "soon"}),
    }.items():
        broker.ask(label, {"topics": [topic], "timeout_ms": TIMEOUT_MS})


@scenario("DeleteTopics")
def deleting(broker):
    def delete(label, *names, differs=None):
        named = {"topic_names": list(names), "topics": [{"name": name} for name in names]}
        broker.ask(label, named | {"timeout_ms": TIMEOUT_MS}, differs=differs)

    topic = broker.topic()
    append(broker, topic, batch(b"old"))
    twice = broker.topic("twice")
    delete("named twice", twice, twice, differs=NAMED_TWICE if broker.is_beside_kafka_3 else None)
    delete("one of two", topic, broker.name("missing"))
    delete("again", topic)
    delete("illegal names", "no spaces", "")
    delete("no topics")
    broker.ask("gone", metadata(topic), "Metadata")
    broker.ask("its id is gone", fetch(broker, topic), "Fetch")
    # Kafka 3.9 frees the name only after it has answered.
    if not broker.is_beside_kafka_3:
        broker.ask("made anew", fetch(broker, broker.topic()), "Fetch")


@scenario("DeleteTopics", since=6)
def deleting_by_id(broker):
    def delete(label, *topics):
        broker.ask(label, {"topics": list(topics), "timeout_ms": TIMEOUT_MS})

    topic = broker.topic()
    by_id = {"name": None, "topic_id": broker.id_of(topic)}
    delete("neither name nor id", {"name": None})
    delete("both name and id", by_id | {"name": topic})
    twice = {"name": None, "topic_id": broker.id_of(broker.topic("twice"))}
    delete("the id twice", twice, twice)
    delete("once by name, once by id", by_id, {"name": topic})
    delete("unknown id", {"name": None, "topic_id": NO_SUCH_ID})
    delete("by id", by_id)


@scenario("CreatePartitions")
def growing(broker):
    topic = broker.topic()

    def grow(label, count, assignment=None, name=topic, times=1, **fields):
        placed = None if assignment is None else [{"broker_ids": ids} for ids in assignment]
        topics = [{"name": name, "count": count, "assignments": placed}] * times
        broker.ask(label, {"topics": topics, "timeout_ms": TIMEOUT_MS} | fields)

    grow("by one", 2)
    grow("by assignment", 3, [[BROKER]])
    grow("validated only", 9, validate_only=True)
    grow("to the same count", 3)
    grow("to fewer", 2)
    grow("to a negative count", -1)
    grow("named twice", 4, times=2)
    grow("unknown topic", 2, name=broker.name("missing"))
    grow("too few assignments", 5, [[BROKER]])
    grow("an empty list of assignments", 4, [])
    grow("an unknown broker", 4, [[7]])
    grow("a broker twice", 4, [[BROKER, BROKER]])
    grow("no brokers", 4, [[]])
    broker.ask("the result", metadata(topic), "Metadata")


@scenario("ElectLeaders")
def electing(broker):
    topic = broker.topic()

    def elect(label, election_type, topics):
        wanted = topics and [{"topic": name, "partitions": ids} for name, ids in topics.items()]
        fields = {"election_type": election_type, "topic_partitions": wanted}
        broker.ask(label, fields | {"timeout_ms": TIMEOUT_MS}, listing=topics is None)

    for label, election_type in (("preferred", 0), ("unclean", 1)):
        elect(label, election_type, {topic: [0, 1], broker.name("missing"): [0]})
        elect(f"{label}, everywhere", election_type, None)
    elect("unknown type", 9, {topic: [0]})
    elect("no topics", 0, [])


@scenario("AlterPartitionReassignments")
def reassigning(broker):
    topic = broker.topic()

    def move(label, replicas, partition=0, name=topic, **fields):
        partitions = [{"partition_index": partition, "replicas": replicas}]
        topics = [{"name": name, "partitions": partitions}]
        broker.ask(label, {"topics": topics, "timeout_ms": TIMEOUT_MS} | fields)

    move("to where it is", [BROKER])
    move("cancelling nothing", None)
    move("to nowhere", [])
    move("to an unknown broker", [7])
    move("to a negative broker", [-1])
    move("to a broker twice", [BROKER, BROKER])
    move("keeping the replica count", [BROKER], allow_replication_factor_change=False)
    move("unknown partition", [BROKER], partition=1)
    move("unknown topic", [BROKER], name=broker.name("missing"))


@scenario("ListPartitionReassignments")
def listing_reassignments(broker):
    named = [broker.topic(), broker.name("missing")]
    topics = [{"name": name, "partition_indexes": [0, 1]} for name in named]
    broker.ask("some", {"topics": topics, "timeout_ms": TIMEOUT_MS})
    broker.ask("all", {"topics": None, "timeout_ms": TIMEOUT_MS})
