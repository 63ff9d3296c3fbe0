"""SASL requests on a listener that does not authenticate."""

from differential.script import scenario


@scenario("SaslHandshake")
def handshake_on_plaintext(broker):
    broker.ask("refused", {"mechanism": "PLAIN"})


@scenario("SaslAuthenticate")
def token_on_plaintext(broker):
    broker.ask("refused", {"auth_bytes": b"\0user\0password"})
