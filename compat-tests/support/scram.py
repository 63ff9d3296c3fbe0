"""A SCRAM-SHA-256 user, made by a request and proved by librdkafka."""

import hashlib

from confluent_kafka import Producer

from harness.wait import PATIENCE
from support.rights import succeed
from support.secured import SCRAM_MODULE

# For a listener called SASL.
SCRAM_SETTINGS = {
    "sasl.enabled.mechanisms": "SCRAM-SHA-256",
    "listener.name.sasl.scram-sha-256.sasl.jaas.config": f"{SCRAM_MODULE};",
}
_SHA_256, _ITERATIONS, _SALT = 1, 4096, b"salt"


def set_password(api, user, password):
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), _SALT, _ITERATIONS)
    credential = {"mechanism": _SHA_256, "iterations": _ITERATIONS, "salt": _SALT}
    upsertions = [credential | {"name": user, "salted_password": salted}]
    succeed(api, "AlterUserScramCredentials", 0, {"upsertions": upsertions, "deletions": []})


def can_write(bootstrap, user, password, topic, partition=0):
    login = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "SCRAM-SHA-256"}
    login |= {"sasl.username": user, "sasl.password": password}
    producer, errors = Producer({"bootstrap.servers": bootstrap} | login), []
    producer.produce(topic, b"x", partition=partition, on_delivery=lambda e, _: errors.append(e))
    producer.flush(PATIENCE)
    return errors == [None]
