"""Stock clients log in with each mechanism, and are refused without good credentials."""

import os
import time
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ScramMechanism

from harness.java import KAFKA_4, tool
from harness.process import run
from harness.wait import wait_until
from support.api import Api
from support.credentials import PASSWORD, Authority, Issuer, jks, pkcs12, unsigned_token
from support.secured import (
    MECHANISMS,
    OAUTH_LOGIN,
    OAUTH_MODULE,
    PLAIN_MODULE,
    SCRAM_MODULE,
    listen,
    signed_tokens,
    use_jaas_file,
)

LISTENERS = {
    "SSL": "SSL",
    "SASL_PLAINTEXT": "SASL_PLAINTEXT",
    "SASL_SSL": "SASL_SSL",
    "BRIEF": "SASL_SSL",
}
JAAS = f"""KafkaServer {{
    {PLAIN_MODULE} user_alice="right";
    {SCRAM_MODULE};
}};"""
# The subject as Java writes it. Any other is refused, since there is no DEFAULT rule.
ALICE = "/C=AT/O=Klamm, Inc./emailAddress=a@b/CN=alice"
RULE = r"RULE:^CN=(\\w+),1.2.840.113549.1.9.1=#1603614062,O=Klamm\\\\, Inc.,C=AT$/$1/U"


@dataclass
class Case:
    name: str
    listener: str
    mechanism: str = ""
    user: str = "alice"
    secret: str = "right"
    certificate: Path | None = None
    refusal: str = ""
    java: dict = field(default_factory=dict)


class Secured:
    """A broker with every kind of listener, and what clients need to reach it."""

    def __init__(self, cluster):
        (self.broker,) = cluster.brokers
        self.home = cluster.directory
        self.authority, self.issuer = Authority(self.home / "ca"), Issuer(self.home / "issuer")
        self.addresses = listen(self.broker, **LISTENERS)
        self._configure()
        cluster.start()
        self.api = Api(cluster.bootstrap)
        self.topic = self.api.create_topic()
        for mechanism in ("SCRAM-SHA-256", "SCRAM-SHA-512"):
            self.configure_user("--alter", "--add-config", f"{mechanism}=[password=right]")

    def _configure(self):
        own, keys = self.authority.issue("broker", "/CN=broker", "rsa"), self.issuer.jwks.as_uri()
        use_jaas_file(self.broker, JAAS, f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys}")
        self.broker.settings |= {
            "ssl.keystore.location": pkcs12(own),
            "ssl.keystore.password": PASSWORD,
            "listener.name.ssl.ssl.keystore.location": jks(own, "key-secret"),
            "listener.name.ssl.ssl.key.password": "key-secret",
            "listener.name.ssl.ssl.truststore.location": self.authority.trust_store("JKS"),
            "listener.name.ssl.ssl.client.auth": "required",
            "ssl.principal.mapping.rules": RULE,
            "sasl.enabled.mechanisms": ",".join(MECHANISMS),
            "listener.name.brief.sasl.enabled.mechanisms": "SCRAM-SHA-256",
            "listener.name.brief.connections.max.reauth.ms": 1500,
            "listener.name.brief.ssl.enabled.protocols": "TLSv1.2",
        }
        for listener in ("sasl_plaintext", "sasl_ssl"):
            inline = f"listener.name.{listener}.oauthbearer.sasl.jaas.config"
            self.broker.settings |= signed_tokens(listener, keys) | {inline: f"{OAUTH_MODULE};"}

    def configure_user(self, *arguments, user="alice"):
        entity = ["--entity-type", "users", "--entity-name", user]
        return tool("kafka-configs", "--bootstrap-server", self.broker.address, *entity, *arguments)

    def cases(self):
        return [*self._certificate_cases(), *self._sasl_cases()]

    def _certificate_cases(self):
        issue = self.authority.issue
        yield Case("certificate", "SSL", certificate=issue("alice", ALICE))
        bad = {
            "no certificate": None,
            "expired certificate": issue("expired", ALICE, days=-1),
            "foreign certificate": Authority(self.home / "other").issue("alice", ALICE),
        }
        for name, certificate in bad.items():
            yield Case(name, "SSL", certificate=certificate, refusal="Ssl")

    def _sasl_cases(self):
        token = self.issuer.token
        for listener in ("SASL_PLAINTEXT", "SASL_SSL"):
            for mechanism in MECHANISMS[:3]:
                yield Case("password", listener, mechanism)
                yield Case("wrong password", listener, mechanism, secret="wrong", refusal="Sasl")
                yield Case("unknown user", listener, mechanism, user="nobody", refusal="Sasl")
            yield Case("token", listener, "OAUTHBEARER", secret=token())
        bad = {
            "expired token": token(exp=int(time.time()) - 300),
            "token for another audience": token(aud="other"),
            "token of another issuer": token(iss="other"),
            "forged token": Issuer(self.home / "forger").token(),
            "unsigned token": unsigned_token() + "AAAA",
        }
        for name, secret in bad.items():
            yield Case(name, "SASL_SSL", "OAUTHBEARER", secret=secret, refusal="Sasl")

    def for_java(self, case, path):
        settings = {
            "bootstrap.servers": self.addresses[case.listener],
            "security.protocol": LISTENERS[case.listener],
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.authority.certificate,
            "topic": self.topic,
            "renewals": 0,
            "enable.idempotence": "false",
        }
        if case.certificate:
            settings |= {"ssl.keystore.type": "PEM", "ssl.keystore.location": case.certificate}
        if case.mechanism == "OAUTHBEARER":
            path.with_suffix(".jwt").write_text(case.secret)
            settings["sasl.oauthbearer.token.endpoint.url"] = path.with_suffix(".jwt").as_uri()
            settings["sasl.login.callback.handler.class"] = OAUTH_LOGIN
            settings |= {"sasl.mechanism": case.mechanism, "sasl.jaas.config": f"{OAUTH_MODULE};"}
        elif case.mechanism:
            module = PLAIN_MODULE if case.mechanism == "PLAIN" else SCRAM_MODULE
            login = f'{module} username="{case.user}" password="{case.secret}";'
            settings |= {"sasl.mechanism": case.mechanism, "sasl.jaas.config": login}
        path.write_text("".join(f"{key}={text}\n" for key, text in (settings | case.java).items()))
        return path

    def for_librdkafka(self, case):
        settings = {
            "bootstrap.servers": self.addresses[case.listener],
            "security.protocol": LISTENERS[case.listener],
            "ssl.ca.location": str(self.authority.certificate),
            "log_level": 0,
        }
        if case.certificate:
            files = ("ssl.key.location", "ssl.certificate.location")
            settings |= dict.fromkeys(files, str(case.certificate))
        if case.mechanism == "OAUTHBEARER":
            settings["oauth_cb"] = lambda _: (case.secret, time.time() + 3600)
        elif case.mechanism:
            settings |= {"sasl.username": case.user, "sasl.password": case.secret}
        return settings | ({"sasl.mechanism": case.mechanism} if case.mechanism else {})

    def librdkafka_outcome(self, case):
        """The layer that refused the client, or nothing if a record was acknowledged."""
        outcomes = []
        layers = {KafkaError._AUTHENTICATION: "Sasl", KafkaError._SSL: "Ssl"}

        def failed(error):
            if layer := "Ssl" if "alert" in error.str() else layers.get(error.code()):
                outcomes.append(layer)

        producer = Producer(self.for_librdkafka(case) | {"error_cb": failed})
        producer.produce(self.topic, b"hello", on_delivery=lambda e, _: outcomes.append(e or ""))
        outcome = wait_until(case.name, lambda: producer.poll(0.05) is None or outcomes)[0]
        producer.purge()
        return outcome


@pytest.fixture(scope="module")
def secured(new_shared_cluster):
    return Secured(new_shared_cluster())


def labelled(cases, outcomes):
    labels = (f"{case.listener} {case.mechanism} {case.name}" for case in cases)
    return dict(zip(labels, outcomes, strict=True))


def test_java_clients_are_let_in_or_refused(secured, tmp_path):
    renewing = Case("logs in again", "BRIEF", "SCRAM-SHA-256", java={"renewals": 2})
    cases = [*secured.cases(), renewing]
    files = [secured.for_java(case, tmp_path / str(index)) for index, case in enumerate(cases)]
    classes = KAFKA_4.compiled(Path(__file__).with_name("Logins.java"))

    outcomes = run(KAFKA_4.command("Logins", *files, classes=[classes])).split()

    expected = [f"{it.refusal}AuthenticationException" if it.refusal else "ok" for it in cases]
    assert labelled(cases, outcomes) == labelled(cases, expected)


def test_librdkafka_clients_are_let_in_or_refused(secured):
    cases = secured.cases()
    outcomes = [secured.librdkafka_outcome(case) for case in cases]
    assert labelled(cases, outcomes) == labelled(cases, [case.refusal for case in cases])


def test_large_and_small_records_cross_tls_unharmed(secured):
    topic = secured.api.create_topic()
    settings = secured.for_librdkafka(Case("password", "SASL_SSL", "PLAIN"))
    values = [os.urandom(size) for size in [900_000, 1, 16_384, 70_000] * 8]
    producer = Producer(settings | {"enable.idempotence": True})
    for value in values:
        producer.produce(topic, value)
    assert producer.flush(120) == 0

    # A small socket buffer makes the broker's writes wait.
    consumer = Consumer(settings | {"group.id": "unused", "socket.receive.buffer.bytes": 8192})
    consumer.assign([TopicPartition(topic, 0, 0)])
    received = [message.value() for message in consumer.consume(len(values), 120)]
    consumer.close()
    assert received == values


def test_kafka_configs_manages_scram_users(secured):
    user = "ci=bot, a/1"
    login = Case("new user", "SASL_SSL", "SCRAM-SHA-512", user=user, secret="s3cret")
    credential = "SCRAM-SHA-512=[iterations=8192,password=s3cret]"
    secured.configure_user("--alter", "--add-config", credential, user=user)
    secured.configure_user("--alter", "--add-config", "producer_byte_rate=1000", user=user)
    described = secured.configure_user("--describe", user=user)
    assert "SCRAM-SHA-512=iterations=8192" in described and "producer_byte_rate=1000" in described
    assert secured.librdkafka_outcome(login) == ""

    admin = AdminClient({"bootstrap.servers": secured.broker.address})
    everyone = admin.describe_user_scram_credentials().result()
    assert everyone.keys() == {"alice", user}
    (info,) = everyone[user].scram_credential_infos
    assert (info.mechanism, info.iterations) == (ScramMechanism.SCRAM_SHA_512, 8192)

    secured.configure_user("--alter", "--delete-config", "SCRAM-SHA-512", user=user)
    wait_until("the user to be refused", lambda: secured.librdkafka_outcome(login) == "Sasl")
    assert "s3cret" not in secured.broker.output()
