"""Consumer groups of KIP-848, request by request."""

from support.api import Error
from support.groups import Group
from support.schemas import ConsumerGroupDescribeRequest, ConsumerGroupHeartbeatRequest

# Sessions outlast any test, so that only leaving can explain a rebalance.
SETTINGS = {
    "group.initial.rebalance.delay.ms": 0,
    "group.consumer.min.heartbeat.interval.ms": 300,
    "group.consumer.heartbeat.interval.ms": 300,
    "group.consumer.min.session.timeout.ms": 6000,
    "group.consumer.session.timeout.ms": 290_000,
    "group.consumer.max.session.timeout.ms": 290_000,
}
CLIENTS = ["java", "confluent-kafka", "franz-go"]


def describe(api, group):
    request = ConsumerGroupDescribeRequest[1](group_ids=[group])
    return Group(api, group).api.call(request).groups[0]


class ScriptedMember:
    """A member that revokes only when the test has it send a heartbeat."""

    def __init__(self, api, group, topic):
        self._group, self._topic, self._epoch, self._assigned = Group(api, group), topic, 0, []
        self.heartbeat()

    def heartbeat(self):
        request = ConsumerGroupHeartbeatRequest
        owned = [
            request.TopicPartitions(topic_id=topic.topic_id, partitions=topic.partitions)
            for topic in self._assigned
        ]
        reply = self._group.api.call(
            request[1](
                group_id=self._group.name,
                member_id="scripted",
                member_epoch=self._epoch,
                rebalance_timeout_ms=290_000,
                subscribed_topic_names=[self._topic],
                topic_partitions=owned,
            )
        )
        assert reply.error_code == Error.NONE, reply
        self._epoch, self._assigned = reply.member_epoch, reply.assignment.topic_partitions

    def subscribe(self, topic):
        """Sends the new subscription in a heartbeat."""
        self._topic = topic
        self.heartbeat()

    def topic_ids(self):
        return [topic.topic_id for topic in self._assigned]

    def commit(self, offset):
        """Returns the error code."""
        member = {"member_id": "scripted", "generation_id_or_member_epoch": self._epoch}
        return self._group.commit(self._topic, offset, version=9, **member)
