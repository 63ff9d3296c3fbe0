"""The replicas and the min ISR of topics, the internal ones above all."""

from support.api import TOPIC_RESOURCE

OFFSETS, TRANSACTIONS = "__consumer_offsets", "__transaction_state"


def unset_copies(cluster):
    """Removes what the harness sets, so that the broker's defaults apply."""
    for broker in cluster.brokers:
        del broker.settings["offsets.topic.replication.factor"]
        del broker.settings["transaction.state.log.replication.factor"]
        del broker.settings["transaction.state.log.min.isr"]


def copies(api, topic):
    """The numbers of replicas that the topic's partitions have, and its min ISR."""
    min_isr = api.configs(TOPIC_RESOURCE, topic)["min.insync.replicas"].value
    return {len(state.replica_nodes) for state in api.partitions(topic)}, int(min_isr)


def wait_for_copies(site, replicas, min_isr, topics=(OFFSETS, TRANSACTIONS)):
    def holds(api):
        return all(copies(api, topic) == ({replicas}, min_isr) for topic in topics)

    site.wait_everywhere(f"{topics} to have {replicas=} and {min_isr=}", holds)
    site.wait_in_sync(*topics)
