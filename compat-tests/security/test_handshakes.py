"""What a connection may do before, during and after a login, frame by frame."""

import select
import socket
import struct
import time

import pytest
from kafka.protocol.metadata import ApiVersionsRequest, MetadataRequest
from kafka.protocol.sasl import SaslAuthenticateRequest

from harness.process import run
from harness.wait import wait_until
from harness.wire import Connection, call
from support.credentials import Authority, unsigned_token
from support.secured import (
    OAUTH_MODULE,
    PLAIN_MODULE,
    UNSECURED_VALIDATOR,
    authenticate,
    bearer,
    handshake,
    is_served,
    is_served_over_tls,
    listen,
    tls_context,
)

UNSUPPORTED_SASL_MECHANISM, ILLEGAL_SASL_STATE, SASL_AUTHENTICATION_FAILED = 33, 34, 58
ALICE, BOB = "\0alice\0a", "\0bob\0b"


@pytest.fixture(scope="module")
def listeners(new_shared_cluster):
    cluster = new_shared_cluster()
    (broker,) = cluster.brokers
    addresses = listen(
        broker, SASL="SASL_PLAINTEXT", BRIEF="SASL_PLAINTEXT", STRICT="SASL_PLAINTEXT"
    )
    broker.settings["sasl.enabled.mechanisms"] = "PLAIN,OAUTHBEARER"
    broker.settings["listener.name.brief.connections.max.reauth.ms"] = 1500
    broker.settings["listener.name.strict.sasl.server.max.receive.size"] = 1000
    broker.settings["listener.name.strict.connection.failed.authentication.delay.ms"] = 600_000
    for prefix in ("listener.name.sasl", "listener.name.brief", "listener.name.strict"):
        broker.settings |= {
            f"{prefix}.plain.sasl.jaas.config": f'{PLAIN_MODULE} user_alice="a" user_bob="b";',
            f"{prefix}.oauthbearer.sasl.jaas.config": f"{OAUTH_MODULE};",
            f"{prefix}.oauthbearer.sasl.server.callback.handler.class": UNSECURED_VALIDATOR,
        }
    cluster.start()
    return addresses


@pytest.fixture
def connection(listeners):
    with Connection(listeners["SASL"]) as connection:
        yield connection


def log_in(connection, token=ALICE, mechanism="PLAIN"):
    assert handshake(connection, mechanism).error_code == 0
    return authenticate(connection, token)


def send_bare(connection, token):
    connection.socket.sendall(struct.pack(">i", len(token)) + token.encode())


def test_only_api_versions_is_answered_before_a_login(connection):
    assert connection.call(ApiVersionsRequest[0]()).error_code == 0
    assert not is_served(connection)


@pytest.mark.klamm_only("Kafka first answers with ILLEGAL_SASL_STATE")
def test_a_handshake_alone_is_no_login(connection):
    assert handshake(connection, "PLAIN").error_code == 0
    assert not is_served(connection)


def test_no_api_is_served_before_a_login(listeners):
    served = call(listeners["SASL"], ApiVersionsRequest[0]()).api_keys
    for api in (api for api in served if api.api_key not in (17, 18)):
        with Connection(listeners["SASL"]) as connection, pytest.raises(ConnectionError):
            header = struct.pack(">hhih", api.api_key, api.max_version, 1, -1) + bytes(64)
            connection.socket.sendall(struct.pack(">i", len(header)) + header)
            connection.receive_frame()


def test_an_unknown_mechanism_is_told_the_enabled_ones(connection):
    reply = handshake(connection, "GSSAPI")
    assert reply.error_code == UNSUPPORTED_SASL_MECHANISM
    assert sorted(reply.mechanisms) == ["OAUTHBEARER", "PLAIN"]
    assert not is_served(connection)


def test_after_handshake_v0_tokens_are_bare_frames(connection):
    assert handshake(connection, "PLAIN", version=0).error_code == 0
    send_bare(connection, ALICE)
    assert connection.receive_frame() == b""
    assert is_served(connection)


def test_a_wrong_bare_token_only_closes_the_connection(connection):
    handshake(connection, "PLAIN", version=0)
    send_bare(connection, "\0alice\0b")
    with pytest.raises(ConnectionError):
        connection.receive_frame()


@pytest.mark.parametrize("token", ["\0alice\0b", "\0alice\0", "bob\0alice\0a", "alice", ""])
def test_a_failure_is_answered_and_is_the_last_answer(connection, token):
    reply = log_in(connection, token)
    assert (reply.error_code, reply.auth_bytes) == (SASL_AUTHENTICATION_FAILED, b"")
    assert not is_served(connection)


def test_frames_are_small_until_the_login(listeners, connection):
    connection.socket.sendall(struct.pack(">i", 600_000))
    with pytest.raises(ConnectionError):
        connection.receive_frame()
    with Connection(listeners["SASL"]) as known:
        log_in(known)
        topics = [MetadataRequest.MetadataRequestTopic(name="x" * 30_000)] * 20
        assert known.call(MetadataRequest[12](topics=topics)).brokers


@pytest.mark.klamm_only("a listener's own form of the key")
def test_the_limit_on_frames_before_a_login_can_be_lowered(listeners, connection):
    long_login = ALICE + "x" * 1000
    assert log_in(connection, long_login).error_code == SASL_AUTHENTICATION_FAILED
    with Connection(listeners["STRICT"]) as strict, pytest.raises(ConnectionError):
        log_in(strict, long_login)


@pytest.mark.klamm_only("a listener's own form of the key")
def test_the_answer_to_a_failed_login_is_held_back(listeners):
    with Connection(listeners["STRICT"]) as guesser, Connection(listeners["STRICT"]) as known:
        handshake(guesser, "PLAIN")
        guesser.send(SaslAuthenticateRequest[2](auth_bytes=b"\0alice\0guess"))
        # A later failure with the default delay is answered first.
        with Connection(listeners["SASL"]) as other:
            assert log_in(other, "\0alice\0guess").error_code == SASL_AUTHENTICATION_FAILED
        assert log_in(known).error_code == 0
        assert not select.select([guesser.socket], [], [], 0)[0]


def test_frames_are_small_during_a_renewal(listeners):
    with Connection(listeners["BRIEF"]) as connection:
        log_in(connection)
        assert handshake(connection, "PLAIN").error_code == 0
        connection.socket.sendall(struct.pack(">i", 600_000))
        with pytest.raises(ConnectionError):
            connection.receive_frame()


def test_a_session_without_an_end_cannot_be_renewed(connection):
    assert log_in(connection).session_lifetime_ms == 0
    assert handshake(connection, "PLAIN").error_code == ILLEGAL_SASL_STATE
    assert authenticate(connection, BOB).error_code == ILLEGAL_SASL_STATE
    assert is_served(connection)


def test_a_session_ends_unless_it_is_renewed(listeners):
    with Connection(listeners["BRIEF"]) as connection:
        assert log_in(connection).session_lifetime_ms == 1500
        assert log_in(connection).error_code == 0
        wait_until("the session to end", lambda: not is_served(connection))


def test_a_renewal_cannot_change_the_user(listeners):
    with Connection(listeners["BRIEF"]) as connection:
        log_in(connection)
        assert log_in(connection, BOB).error_code == SASL_AUTHENTICATION_FAILED
        assert not is_served(connection)


def test_a_session_lasts_as_long_as_its_token(connection):
    reply = log_in(connection, bearer(unsigned_token()), "OAUTHBEARER")
    assert 3_400_000 < reply.session_lifetime_ms <= 3_600_000
    assert is_served(connection)


def test_a_refused_token_is_a_challenge_and_then_a_failure(connection):
    reply = log_in(connection, bearer(unsigned_token(exp=time.time() - 60)), "OAUTHBEARER")
    assert (reply.error_code, reply.auth_bytes) == (0, b'{"status":"invalid_token"}')
    assert authenticate(connection, "\x01").error_code == SASL_AUTHENTICATION_FAILED


@pytest.fixture
def tls(new_cluster, tmp_path):
    """A broker that is not started yet, whose TLS listener has an encrypted PEM key."""
    (broker,) = new_cluster().brokers
    authority, store = Authority(tmp_path / "ca"), tmp_path / "store.pem"

    def install(name):
        pem = authority.issue(name, f"/CN={name}")
        key = run(["openssl", "pkcs8", "-topk8", "-in", pem, "-passout", "pass:secret"])
        store.write_text(key + run(["openssl", "x509", "-in", pem]))

    install("first")
    addresses = listen(broker, SSL="SSL", SASL="SASL_PLAINTEXT")
    broker.settings |= {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": store,
        "ssl.key.password": "secret",
        "sasl.enabled.mechanisms": "SCRAM-SHA-256",
    }
    return broker, addresses, authority, install


@pytest.mark.klamm_only("Kafka reloads only when its settings are altered")
def test_a_new_certificate_is_used_without_a_restart(tls):
    broker, addresses, authority, install = tls
    context = tls_context(authority)

    def connect():
        connection = Connection(addresses["SSL"])
        connection.socket = context.wrap_socket(connection.socket, server_hostname="127.0.0.1")
        return connection

    def shown():
        with connect() as connection:
            return connection.socket.getpeercert()["subject"][0][0][1]

    broker.start()
    with connect() as old:
        assert shown() == "first"
        install("second")
        assert shown() == "second"
        broker.settings["ssl.keystore.location"].write_text("half a file")
        assert shown() == "second"
        assert is_served(old)
    assert "ssl.keystore.location" in broker.output()


def test_a_user_in_the_trust_store_cannot_vouch_for_another(tls, tmp_path):
    broker, addresses, authority, _ = tls
    alice, forged = authority.issue("alice", "/CN=alice"), tmp_path / "forged.pem"
    new = ["-nodes", "-newkey", "rsa:2048", "-keyout", forged, "-subj", "/CN=admin"]
    signer = ["-CA", alice, "-CAkey", alice, "-addext", "basicConstraints=CA:false"]
    signed = run(["openssl", "req", "-x509", *new, *signer])
    forged.write_text(forged.read_text() + signed)
    broker.settings |= {"ssl.truststore.type": "PEM", "ssl.truststore.location": alice}
    broker.settings["ssl.client.auth"] = "required"
    broker.start()

    assert is_served_over_tls(addresses["SSL"], tls_context(authority, alice))
    assert not is_served_over_tls(addresses["SSL"], tls_context(authority, forged))


@pytest.mark.klamm_only("Kafka waits for connections.max.idle.ms")
def test_a_half_open_handshake_is_closed(tls):
    broker, addresses, *_ = tls
    broker.settings["klamm.authentication.timeout.ms"] = 200
    broker.start()
    for listener, start in [("SSL", b""), ("SSL", b"\x16\x03\x01"), ("SASL", b"\0\0\0\x10")]:
        with socket.create_connection(addresses[listener].split(":"), timeout=60) as connection:
            connection.sendall(start)
            assert connection.recv(1) == b""
