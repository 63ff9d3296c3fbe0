"""DescribeLogDirs and AlterReplicaLogDirs."""

from differential.requests import append, batch
from differential.script import scenario


@scenario("DescribeLogDirs")
def sizes(broker):
    topic = broker.topic(partitions=2)
    append(broker, topic, batch(b"a", b"b"))
    broker.ask("all", {"topics": None}, listing=True)
    broker.ask("none", {"topics": []})
    wanted = [{"topic": name, "partitions": [0, 5]} for name in (topic, broker.name("missing"))]
    broker.ask("some", {"topics": wanted})


@scenario("AlterReplicaLogDirs")
def moves(broker):
    topic = broker.topic()
    here = broker.call("DescribeLogDirs", {"topics": []}).results[0].log_dir

    def move(label, path, name=topic, partition=0):
        topics = [{"name": name, "partitions": [partition]}]
        broker.ask(label, {"dirs": [{"path": path, "topics": topics}]})

    move("to where it is", here)
    move("to an unknown directory", "/nowhere")
    move("to a relative path", "data")
    move("unknown partition", here, partition=1)
    move("unknown topic", here, name=broker.name("missing"))
