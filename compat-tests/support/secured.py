"""Settings for secured listeners, and a SASL client small enough to misbehave."""

import ssl

from kafka.protocol.metadata import MetadataRequest
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

from harness.broker import klamm_binary
from harness.ports import HOST, Port
from harness.process import run
from harness.wire import Connection
from support.credentials import AUDIENCE, ISSUER

PACKAGE = "org.apache.kafka.common.security"
PLAIN_MODULE = f"{PACKAGE}.plain.PlainLoginModule required"
SCRAM_MODULE = f"{PACKAGE}.scram.ScramLoginModule required"
OAUTH_MODULE = f"{PACKAGE}.oauthbearer.OAuthBearerLoginModule required"
OAUTH_LOGIN = f"{PACKAGE}.oauthbearer.OAuthBearerLoginCallbackHandler"
UNSECURED_VALIDATOR = (
    f"{PACKAGE}.oauthbearer.internals.unsecured.OAuthBearerUnsecuredValidatorCallbackHandler"
)
MECHANISMS = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]


def listen(broker, **protocols):
    """Gives a broker more listeners, each `NAME="PROTOCOL"`. Returns their addresses by name."""
    broker.more_ports = {name: Port() for name in protocols}
    addresses = {name: port.address for name, port in broker.more_ports.items()}
    for name, address in addresses.items():
        broker.settings["listeners"] += f",{name}://{address}"
    protocols |= {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT"}
    pairs = (f"{name}:{protocol}" for name, protocol in protocols.items())
    broker.settings["listener.security.protocol.map"] = ",".join(pairs)
    return addresses


def signed_tokens(listener, jwks_url):
    prefix = f"listener.name.{listener.lower()}.oauthbearer"
    validator = f"{PACKAGE}.oauthbearer.OAuthBearerValidatorCallbackHandler"
    return {
        f"{prefix}.sasl.server.callback.handler.class": validator,
        "sasl.oauthbearer.jwks.endpoint.url": jwks_url,
        "sasl.oauthbearer.expected.issuer": ISSUER,
        "sasl.oauthbearer.expected.audience": AUDIENCE,
    }


def use_jaas_file(server, text, *options):
    """Names the file in the variables that Klamm and a JVM read."""
    path = server.home / "jaas.conf"
    path.write_text(text)
    options = " ".join([f"-Djava.security.auth.login.config={path}", *options])
    server.wrapper = ["env", f"KAFKA_OPTS={options}", f"JAVA_TOOL_OPTIONS={options}"]


def add_user(broker, name, password):
    broker.prepare()
    command = [klamm_binary(), "add-user", broker.settings_file, "--name", name]
    run([*broker.wrapper, *command], f"{password}\n")


def pem_identity(authority, name="broker", prefix=""):
    """The settings for a new key and certificate."""
    location = authority.issue(name, f"/CN={name}")
    return {f"{prefix}ssl.keystore.type": "PEM", f"{prefix}ssl.keystore.location": location}


def tls_context(authority, identity=None):
    context = ssl.create_default_context(cafile=authority.certificate)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if identity:
        context.load_cert_chain(identity)
    return context


def is_served(connection):
    try:
        return bool(connection.call(MetadataRequest[12](topics=[])).brokers)
    except ConnectionError:
        return False


def is_served_over_tls(address, context, plain_login=None):
    with Connection(address) as connection:
        try:
            connection.socket = context.wrap_socket(connection.socket, server_hostname=HOST)
            if plain_login:
                handshake(connection, "PLAIN")
                authenticate(connection, plain_login)
            return is_served(connection)
        except (ssl.SSLError, ConnectionError):
            return False


def is_served_with_token(address, token):
    with Connection(address) as connection:
        assert handshake(connection, "OAUTHBEARER").error_code == 0
        authenticate(connection, bearer(token))
        return is_served(connection)


def handshake(connection, mechanism, version=1):
    return connection.call(SaslHandshakeRequest[version](mechanism=mechanism))


def authenticate(connection, token):
    return connection.call(SaslAuthenticateRequest[2](auth_bytes=token.encode()))


def bearer(token):
    return f"n,,\x01auth=Bearer {token}\x01\x01"
