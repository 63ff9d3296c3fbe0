"""The request versions of Kafka 4.1. The differential test has the older and the newer ones too."""

import pytest
from kafka.protocol import admin, consumer, metadata, producer

SERVED = {
    producer.ProduceRequest: (3, 13),
    consumer.FetchRequest: (4, 18),
    consumer.ListOffsetsRequest: (1, 10),
    metadata.MetadataRequest: (0, 13),
    consumer.OffsetCommitRequest: (2, 9),
    consumer.OffsetFetchRequest: (1, 9),
    metadata.FindCoordinatorRequest: (0, 6),
    consumer.JoinGroupRequest: (0, 9),
    consumer.HeartbeatRequest: (0, 4),
    consumer.LeaveGroupRequest: (0, 5),
    consumer.SyncGroupRequest: (0, 5),
    admin.DescribeGroupsRequest: (0, 6),
    admin.ListGroupsRequest: (0, 5),
    admin.DeleteGroupsRequest: (0, 2),
    consumer.OffsetDeleteRequest: (0, 0),
    metadata.ApiVersionsRequest: (0, 4),
    admin.CreateTopicsRequest: (2, 7),
    admin.DeleteTopicsRequest: (1, 6),
    producer.InitProducerIdRequest: (0, 5),
    consumer.OffsetForLeaderEpochRequest: (2, 4),
    admin.DescribeConfigsRequest: (1, 4),
    admin.AlterConfigsRequest: (0, 2),
    admin.IncrementalAlterConfigsRequest: (0, 1),
    admin.ListConfigResourcesRequest: (0, 1),
    admin.AlterReplicaLogDirsRequest: (1, 2),
    admin.DescribeLogDirsRequest: (1, 4),
    admin.CreatePartitionsRequest: (0, 3),
    admin.DescribeClusterRequest: (0, 2),
    admin.DescribeTopicPartitionsRequest: (0, 0),
    producer.AddPartitionsToTxnRequest: (0, 5),
    producer.AddOffsetsToTxnRequest: (0, 4),
    producer.EndTxnRequest: (0, 5),
    producer.WriteTxnMarkersRequest: (1, 1),
    producer.TxnOffsetCommitRequest: (0, 5),
    admin.DescribeProducersRequest: (0, 0),
    admin.DescribeTransactionsRequest: (0, 0),
    admin.ListTransactionsRequest: (0, 2),
}


def every_version(api_name):
    """Runs a test once for each `version` of an API such as "Produce"."""
    ((first, last),) = [v for request, v in SERVED.items() if request.name == f"{api_name}Request"]
    return pytest.mark.parametrize("version", range(first, last + 1))
