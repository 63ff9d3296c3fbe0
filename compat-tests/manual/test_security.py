"""The commands of docs/security.md. Kerberos and tokens are in security/test_kerberos.py."""

from support.reader import MARKS, blocks, reader_fixture  # noqa: F401

pytestmark = MARKS
PAGE = "security.md"
SERVE = "klamm serve server.properties\n"


def write_settings(reader, heading):
    (settings,) = blocks(PAGE, heading, "properties")
    (reader.home / "server.properties").write_text(f"log.dirs=data\n{settings}")


def test_a_certificate_identifies_its_client(reader):
    certificates, connect = blocks(PAGE, "TLS")
    reader.run(certificates)
    write_settings(reader, "TLS")
    broker = reader.serve(SERVE)
    assert "at localhost:9093" in reader.run(connect).out

    # The audit log names whoever creates a topic.
    reader.run("echo hello | " + connect.replace("-L", "-P -t orders"))
    broker.stop()
    assert 'principal="User:alice"' in broker.log.read_text()


def test_plain_admits_a_listed_user(reader):
    (connect,) = blocks(PAGE, "PLAIN")
    write_settings(reader, "PLAIN")
    reader.serve(SERVE)
    assert "at localhost:9093" in reader.run(connect).out


def test_the_first_scram_user_is_added_before_the_broker_runs(reader):
    (add_user,) = blocks(PAGE, "SCRAM")
    write_settings(reader, "SCRAM")
    assert 'Set the password of "admin".' in reader.run(add_user).out
    reader.serve(SERVE)
    login = "-X sasl.mechanism=SCRAM-SHA-512 -X sasl.username=admin -X sasl.password=secret"
    listed = reader.run(f"kcat -L -b localhost:9093 -X security.protocol=SASL_PLAINTEXT {login}")
    assert "at localhost:9093" in listed.out
