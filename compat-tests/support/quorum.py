"""Containers that name KRaft's voters. They share one network, so each has ports of its own."""

DATA = "/var/lib/kafka/data"
CLUSTER_ID = "a2xhbW0tY29udGFpbmVycw"


def address(number):
    return f"localhost:9{number}92"


def voters(*numbers):
    return ",".join(f"{number}@localhost:9{number}93" for number in numbers)


def variables_of(number, roles, voting):
    """As for Confluent's or Apache's image."""
    listeners = {
        "broker": f"PLAINTEXT://{address(number)}",
        "controller": f"CONTROLLER://localhost:9{number}93",
    }
    return {
        "CLUSTER_ID": CLUSTER_ID,
        "KAFKA_NODE_ID": str(number),
        "KAFKA_PROCESS_ROLES": roles,
        "KAFKA_CONTROLLER_QUORUM_VOTERS": voters(*voting),
        "KAFKA_CONTROLLER_LISTENER_NAMES": "CONTROLLER",
        "KAFKA_LISTENERS": ",".join(listeners[role] for role in roles.split(",")),
        "KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS": "0",
        "KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS": "1",
    }


def start_together(*nodes):
    for each in nodes:
        each.launch()
    for each in nodes:
        each.wait_serving()


def brokers_of(node, number):
    return sorted(broker["id"] for broker in node.metadata(address(number))["brokers"])
