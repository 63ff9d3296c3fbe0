"""Creates and deletes topics, with a replica on every broker."""

from typing import Any

from kafka.protocol.admin import CreateTopicsRequest, DeleteTopicsRequest
from kafka.protocol.consumer import ListOffsetsRequest

from harness.cluster import Cluster
from harness.wait import PATIENCE, wait_until
from harness.wire import call, metadata

TIMEOUT_MS = int(PATIENCE * 1000)
_LATEST = -1


def controller(cluster: Cluster) -> str:
    """Where admin requests go: Kafka on ZooKeeper takes them nowhere else."""
    return cluster.broker(metadata(cluster.serving()[0].address).controller_id).address


def create(cluster: Cluster, names: list[str], partitions: int) -> None:
    replicas = len(cluster.brokers)
    wanted = [
        CreateTopicsRequest.CreatableTopic(
            name=name, num_partitions=partitions, replication_factor=replicas
        )
        for name in names
    ]
    request = CreateTopicsRequest[5](topics=wanted, timeout_ms=TIMEOUT_MS)
    _check(call(controller(cluster), request).topics)
    wait_until(f"the replicas of {names[0]}", lambda: in_sync(cluster, names))


def delete(cluster: Cluster, name: str) -> None:
    request = DeleteTopicsRequest[5](topic_names=[name], timeout_ms=TIMEOUT_MS)
    _check(call(controller(cluster), request).responses)


def partitions_of(view: Any) -> list[Any]:
    """Every partition in a Metadata response."""
    return [partition for topic in view.topics for partition in topic.partitions]


def in_sync(cluster: Cluster, names: list[str]) -> bool:
    """Every broker shows every partition with a leader, and all of its replicas in sync."""
    replicas = len(cluster.brokers)
    return all(
        all(topic.error_code == 0 for topic in view.topics)
        and all(p.leader_id >= 0 and len(p.isr_nodes) == replicas for p in partitions_of(view))
        for view in (metadata(broker.address, *names) for broker in cluster.brokers)
    )


def leaders(cluster: Cluster, name: str) -> list[str]:
    """The address of each partition's leader, once it serves: Metadata can be ahead of that."""
    partitions = partitions_of(metadata(cluster.brokers[0].address, name))
    partitions.sort(key=lambda partition: partition.partition_index)
    addresses = [cluster.broker(partition.leader_id).address for partition in partitions]
    wait_until(
        f"the leaders of {name}",
        lambda: all(_serves(address, name, index) for index, address in enumerate(addresses)),
    )
    return addresses


def _serves(address: str, name: str, index: int) -> bool:
    topic = ListOffsetsRequest.ListOffsetsTopic
    partition = topic.ListOffsetsPartition(partition_index=index, timestamp=_LATEST)
    request = ListOffsetsRequest[2](
        replica_id=-1, topics=[topic(name=name, partitions=[partition])]
    )
    return bool(call(address, request).topics[0].partitions[0].error_code == 0)


def _check(results: list[Any]) -> None:
    for result in results:
        if result.error_code != 0:
            raise RuntimeError(f"{result.name}: error {result.error_code}, {result.error_message}")
