"""Clients and tools log in with the tickets of a real KDC."""

import struct
import subprocess
import time
from contextlib import closing, suppress

import pytest
from kafka.protocol.sasl import SaslAuthenticateRequest

from harness.broker import klamm_binary
from harness.ports import Port
from harness.process import Process, tethered
from harness.wait import wait_until
from harness.wire import Connection
from support.api import Api, unique
from support.connections import is_open
from support.credentials import Authority
from support.kerberized import BROKER, java_logins, kcat, kerberize, new_kdc, settings_file
from support.kerberos import KERBEROS_MODULE, REALM, GssClient, GssError
from support.manual import examples, follow
from support.rights import STANDARD_AUTHORIZER, acl, acl_filter, succeed
from support.secured import handshake, is_served, pem_identity
from support.startup import refusal
from support.tools import NativeTools

RULES = "RULE:[1:$1@$0](.*@EXAMPLE.COM)s/@.*///L,RULE:[2:$1/$2](etl/.*)s/.*/alice/"
AUTHENTICATION_FAILED = 58
klamm_only = pytest.mark.klamm_only("uses Klamm's own commands or log lines")


@pytest.fixture(scope="module")
def kdc(tmp_path_factory):
    principals = (BROKER, "other/localhost", "Alice", "bob", "etl/host", "web/host")
    with closing(new_kdc(tmp_path_factory.mktemp("realm"), *principals)) as kdc:
        yield kdc


class Realm:
    """A broker where only `User:alice` may write to `topic`."""

    def __init__(self, kdc, cluster):
        self.kdc, (self.broker,) = kdc, cluster.brokers
        self.authority = Authority(cluster.directory / "ca")
        listeners = {"SASL": "SASL_PLAINTEXT", "TLS": "SASL_SSL"}
        self.addresses = kerberize(kdc, self.broker, **listeners)
        self.broker.settings |= pem_identity(self.authority) | {
            "authorizer.class.name": STANDARD_AUTHORIZER,
            "super.users": "User:ANONYMOUS",
            "sasl.kerberos.principal.to.local.rules": RULES,
            "listener.name.tls.connections.max.reauth.ms": 1500,
        }
        cluster.start()
        self.api = Api(cluster.bootstrap)
        self.topic = self.api.create_topic()
        succeed(self.api, "CreateAcls", 3, {"creations": [acl("alice", "Topic", "Write")]})
        described = ("DescribeAcls", 3, acl_filter("alice"))
        wait_until("the ACL", lambda: succeed(self.api, *described).resources)

    def client(self, principal="Alice", **options):
        return GssClient(
            self.kdc, self.kdc.kinit(principal, self.kdc.home / unique("cc")), **options
        )


@pytest.fixture(scope="module")
def realm(kdc, new_shared_cluster):
    return Realm(kdc, new_shared_cluster())


def send(connection, token):
    return connection.call(SaslAuthenticateRequest[2](auth_bytes=token))


def first_answer(address, token):
    with Connection(address) as connection:
        handshake(connection, "GSSAPI")
        return send(connection, token)


def logs_in(address, client, **choice):
    with Connection(address) as connection:
        handshake(connection, "GSSAPI")
        offer = send(connection, client.ticket)
        if offer.error_code == 0:
            send(connection, client.choose(bytes(offer.auth_bytes), **choice))
        return is_served(connection)


def test_java_clients_log_in_and_are_held_to_acls(realm, kdc, tmp_path):
    cache = kdc.kinit("Alice", tmp_path / "tickets")
    renewing = {"security_protocol": "SASL_SSL", "renewals": 2, "ssl_truststore_type": "PEM"}
    renewing |= {"ssl_truststore_location": realm.authority.certificate}
    renewing |= {"ssl_endpoint_identification_algorithm": ""}
    renewing |= {"bootstrap_servers": realm.addresses["TLS"]}
    cases = [
        (kdc.module("Alice"), {}, "ok"),
        (kdc.module("etl/host"), {}, "ok"),
        (f'{KERBEROS_MODULE} useTicketCache=true ticketCache="{cache}";', {}, "ok"),
        (kdc.module("Alice"), renewing, "ok"),
        (kdc.module("bob"), {}, "TopicAuthorizationException"),
        (
            kdc.module("Alice"),
            {"sasl_kerberos_service_name": "other"},
            "SaslAuthenticationException",
        ),
    ]
    common = {"topic": realm.topic, "renewals": 0, "enable_idempotence": "false"}
    files = [
        settings_file(tmp_path / str(index), realm.addresses["SASL"], module, **(common | more))
        for index, (module, more, _) in enumerate(cases)
    ]
    assert java_logins(kdc, *files) == [outcome for *_, outcome in cases]


def test_librdkafka_logs_in_and_is_held_to_acls(realm, kdc, tmp_path):
    def produce(principal):
        cache = kdc.kinit(principal, tmp_path / principal)
        options = ["-X", "sasl.kerberos.min.time.before.relogin=0", "-P", "-t", realm.topic]
        command = tethered(kcat(kdc, realm.addresses["SASL"], cache, *options))
        return subprocess.run(command, input=principal, capture_output=True, text=True)

    assert produce("Alice").returncode == 0
    assert "Topic authorization failed" in produce("bob").stderr
    values = {record.value for record in realm.api.read_all(realm.topic)}
    assert b"Alice" in values and b"bob" not in values


@klamm_only
def test_the_tools_log_in_with_a_keytab_or_a_ticket_cache(realm, kdc, tmp_path):
    tools, cache = NativeTools(tmp_path), kdc.kinit("Alice", tmp_path / "tickets")
    variables = {"KAFKA_OPTS": f"-Djava.security.krb5.conf={kdc.config}"}
    variables["KRB5CCNAME"] = str(tmp_path / "empty")

    def topics(module, address=realm.addresses["SASL"], **more):
        file = settings_file(tmp_path / "client.properties", address, module)
        return tools("kafka-topics", "--list", "--command-config", file, variables=variables | more)

    from_cache = f"{KERBEROS_MODULE} useTicketCache=true"
    assert realm.topic in topics(kdc.module("Alice")).ok()
    assert realm.topic in topics(f'{from_cache} ticketCache="{cache}";').ok()
    assert realm.topic in topics(f"{from_cache};", KRB5CCNAME=str(cache)).ok()
    assert realm.topic in topics(kdc.module("Alice").replace(";", " useTicketCache=true;")).ok()
    assert realm.topic not in topics(kdc.module("bob")).ok()
    for module, cause in {
        f"{from_cache};": "no Kerberos tickets",
        f"{KERBEROS_MODULE};": "useTicketCache=true",
        kdc.module("Alice", kdc.keytab("bob")): "bob.keytab",
        kdc.module("Alice").replace(";", " serviceName=other;"): "keep one of the two",
    }.items():
        refused = topics(module)
        assert refused.status == 1 and cause in refused.err, refused


def test_an_authenticator_is_taken_only_once(realm):
    client, address = realm.client(), realm.addresses["SASL"]
    assert logs_in(address, client)
    with suppress(ConnectionError):  # Kafka closes the connection, so that its client tries again.
        assert first_answer(address, client.ticket).error_code == AUTHENTICATION_FAILED
    assert logs_in(address, realm.client())


def test_a_wrong_ticket_is_refused_without_a_reason(realm):
    forged = bytearray(realm.client().ticket)
    forged[len(forged) // 2] ^= 1
    for token in (realm.client(service="other/localhost").ticket, bytes(forged), b"\x60\x00", b"x"):
        answer = first_answer(realm.addresses["SASL"], token)
        assert answer.error_code == AUTHENTICATION_FAILED and not answer.auth_bytes
        assert answer.error_message.endswith("invalid credentials with SASL mechanism GSSAPI")


def test_a_ticket_is_worth_nothing_without_its_key(realm):
    client, other = realm.client(), realm.client()
    of_other = other.choose(bytes(first_answer(realm.addresses["SASL"], other.ticket).auth_bytes))
    with Connection(realm.addresses["SASL"]) as connection:
        handshake(connection, "GSSAPI")
        assert send(connection, client.ticket).error_code == 0
        assert send(connection, of_other).error_code == AUTHENTICATION_FAILED


@klamm_only
def test_a_security_layer_and_a_principal_without_a_rule_are_refused(realm):
    assert not logs_in(realm.addresses["SASL"], realm.client(), choice=b"\4\1\0\0")
    assert not logs_in(realm.addresses["SASL"], realm.client("web/host"))
    reason = f"gives no user name for web/host@{REALM}"
    wait_until("the reason", lambda: reason in realm.broker.output())


@pytest.mark.klamm_only("Kafka 4 needs a handshake")
@pytest.mark.parametrize("is_mutual", [False, True])
@pytest.mark.parametrize("has_handshake", [False, True])
def test_old_clients_send_bare_tokens(realm, has_handshake, is_mutual):
    client = realm.client(is_mutual=is_mutual)
    with Connection(realm.addresses["SASL"]) as connection:

        def send_bare(token):
            connection.socket.sendall(struct.pack(">i", len(token)) + token)

        if has_handshake:
            handshake(connection, "GSSAPI", version=0)
        send_bare(client.ticket)
        if is_mutual:
            send_bare(client.initiate(connection.receive_frame()))
        send_bare(client.choose(connection.receive_frame()))
        assert is_served(connection)


@klamm_only
def test_an_expired_ticket_is_refused(new_cluster, tmp_path):
    with closing(new_kdc(tmp_path, "alice")) as kdc:
        kdc.add(BROKER, ticket_seconds=1)
        (broker,) = new_cluster().brokers
        address = kerberize(kdc, broker, config=kdc.write_config("strict", clock_skew=1))["SASL"]
        broker.start()
        cache = kdc.kinit("alice", tmp_path / "tickets")

        def client():
            with suppress(GssError):  # The ticket has expired before it could be used.
                return GssClient(kdc, cache)

        ticket, issued = wait_until("a ticket", client).ticket, time.time()
        wait_until("its life and the skew to pass", lambda: time.time() > issued + 3.1)
        assert first_answer(address, ticket).error_code == AUTHENTICATION_FAILED
        wait_until("the reason", lambda: "Ticket expired" in broker.output())


@klamm_only
def test_a_new_key_in_the_keytab_is_used_at_once_and_no_login_asks_the_kdc(new_cluster, tmp_path):
    with closing(new_kdc(tmp_path, BROKER, "alice")) as kdc:
        (broker,) = new_cluster().brokers
        address = kerberize(kdc, broker)["SASL"]
        old = GssClient(kdc, kdc.kinit("alice", tmp_path / "old"))
        kdc.pause()
        broker.start()
        kdc.resume()
        kdc.new_key(BROKER, kdc.keytab(BROKER))
        new = GssClient(kdc, kdc.kinit("alice", tmp_path / "new"))
        kdc.pause()
        assert logs_in(address, old) and logs_in(address, new)


@klamm_only
def test_what_kerberos_cannot_work_with_stops_start_up(kdc, new_cluster, tmp_path):
    (broker,) = new_cluster().brokers
    kerberize(kdc, broker)
    inline, rules = (
        "listener.name.sasl.gssapi.sasl.jaas.config",
        "sasl.kerberos.principal.to.local.rules",
    )
    for key, text, cause in [
        (inline, kdc.module(BROKER, tmp_path / "missing"), "missing"),
        (inline, kdc.module("kafka/elsewhere", kdc.keytab(BROKER)), "kafka/elsewhere"),
        (inline, f"{KERBEROS_MODULE} useTicketCache=true;", "useKeyTab=true"),
        (rules, "RULE:[1:$2]", "$0 to $1"),
    ]:
        broker.settings[key] = text
        message = refusal(broker)
        assert key in message and cause in message
        del broker.settings[key]
    broker.wrapper.append(f"KRB5RCACHEDIR={tmp_path / 'absent'}")
    assert "replay cache" in refusal(broker)


@klamm_only
def test_only_a_broker_that_uses_kerberos_needs_its_library(kdc, new_cluster, tmp_path):
    (tmp_path / "libgssapi_krb5.so.2").touch()
    (plain,), (kerberized,) = new_cluster().brokers, new_cluster().brokers
    kerberize(kdc, kerberized)
    for broker in (plain, kerberized):
        broker.wrapper = ["env", f"LD_LIBRARY_PATH={tmp_path}", *broker.wrapper]
    plain.start()
    assert "libgssapi-krb5-2" in refusal(kerberized)


@klamm_only
@pytest.mark.manual
def test_the_examples_in_the_manual_work(new_cluster, tmp_path):
    keytabs, logins = examples("security.md", "Kerberos", "sh")
    (settings,) = examples("security.md", "Kerberos", "properties")
    (token_settings,) = examples("security.md", "Delegation tokens", "properties")
    (tokens,) = examples("security.md", "Delegation tokens", "sh")
    port = Port()
    (tmp_path / "server.properties").write_text(
        (settings + token_settings).replace("9093", str(port.number))
    )
    with closing(new_kdc(tmp_path)) as kdc:
        variables = kdc.variables | {"KRB5RCACHEDIR": str(tmp_path)}
        follow(keytabs, tmp_path, variables)
        broker = Process(tmp_path / "broker.log")
        serve = [klamm_binary(), "serve", "server.properties"]
        broker.spawn(["env", "-C", tmp_path, *map("=".join, variables.items()), *serve])
        try:
            wait_until("the broker", lambda: broker.check_running() or is_open(port.address))
            script = (logins + tokens).replace("9093", str(port.number))
            output = follow(script, tmp_path, variables)
        finally:
            broker.kill()
            port.release()
    assert f"localhost:{port.number}" in output and "Created topic orders" in output
    assert "User:alice" in output and output.endswith("orders\n")
