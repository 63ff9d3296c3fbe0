"""A cluster's znodes, read and written as ZooKeeper tools do."""

import json

from kazoo.client import KazooClient

from harness.wait import PATIENCE


class Tree:
    def __init__(self, cluster):
        self.client = KazooClient(cluster.zookeeper_connect, timeout=60)

    def __enter__(self):
        self.client.start(PATIENCE)
        return self

    def __exit__(self, *_):
        self.client.stop()
        self.client.close()

    def exists(self, path):
        return self.client.exists(path) is not None

    def read(self, path):
        return json.loads(self.client.get(path)[0])

    def write(self, path, content=b""):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        if self.exists(path):
            self.client.set(path, data)
        else:
            self.client.create(path, data, makepath=True)

    def assign(self, topic, assignment):
        """Creates or grows a topic as `kafka-topics --zookeeper` does, without a topic id."""
        if not self.exists(f"/config/topics/{topic}"):
            self.write(f"/config/topics/{topic}", {"version": 1, "config": {}})
        partitions = {str(index): replicas for index, replicas in enumerate(assignment)}
        self.write(f"/brokers/topics/{topic}", {"version": 1, "partitions": partitions})

    def configure(self, topic, config):
        """Replaces a topic's settings as `kafka-configs --zookeeper` does."""
        self.write(f"/config/topics/{topic}", {"version": 1, "config": config})
        notice = json.dumps({"version": 2, "entity_path": f"topics/{topic}"}).encode()
        self.client.create("/config/changes/config_change_", notice, sequence=True, makepath=True)

    def walk(self, path=""):
        """Yields each znode's path, data, and whether it is ephemeral."""
        for name in sorted(self.client.get_children(path or "/")):
            child = f"{path}/{name}"
            data, stat = self.client.get(child)
            yield child, data or b"", stat.ephemeralOwner != 0
            yield from self.walk(child)
