"""Certificates, Java's stores and signed tokens, made with openssl and keytool."""

import base64
import json
import subprocess
import time

from harness.process import run

PASSWORD = "store-secret"
ISSUER, AUDIENCE = "https://issuer.example", "kafka"
_KEYS = {"rsa": ["rsa:2048"], "ec": ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"]}


class Authority:
    """A certificate authority, whose files are in `directory`."""

    def __init__(self, directory):
        directory.mkdir(exist_ok=True)
        self.directory = directory
        self.certificate, self._key = directory / "ca.crt", directory / "ca.key"
        files = ["-keyout", self._key, "-out", self.certificate]
        subject = ["-subj", f"/CN={directory.name}"]
        run(["openssl", "req", "-x509", "-nodes", "-newkey", *_KEYS["ec"], *subject, *files])

    def issue(self, name, subject, kind="ec", days=2, host="IP:127.0.0.1"):
        """A PEM file with a new key and its certificate."""
        path = self.directory / f"{name}.pem"
        new = ["-nodes", "-newkey", *_KEYS[kind], "-keyout", path, "-subj", subject]
        request = run(["openssl", "req", *new, "-addext", f"subjectAltName={host}"])
        signer = ["-CA", self.certificate, "-CAkey", self._key, "-days", str(days)]
        signed = run(["openssl", "x509", "-req", "-copy_extensions", "copy", *signer], request)
        path.write_text(path.read_text() + signed)
        return path

    def trust_store(self, kind):
        path = self.directory / f"trust.{kind.lower()}"
        store = ["-keystore", path, "-storetype", kind, "-storepass", PASSWORD]
        keytool("-importcert", "-file", self.certificate, *store)
        return path


def keytool(*arguments):
    return run(["keytool", "-J-XX:TieredStopAtLevel=1", *arguments, "-noprompt"])


def pkcs12(pem):
    path = pem.with_suffix(".p12")
    export = ["-export", "-name", "key", "-passout", f"pass:{PASSWORD}"]
    run(["openssl", "pkcs12", *export, "-in", pem, "-out", path])
    return path


def jks(pem, key_password):
    path = pem.with_suffix(".jks")
    source = ["-srckeystore", pkcs12(pem), "-srcstorepass", PASSWORD, "-srcalias", "key"]
    target = ["-destkeystore", path, "-deststoretype", "JKS", "-deststorepass", PASSWORD]
    keytool("-importkeystore", *source, *target, "-destkeypass", key_password)
    return path


def _base64(data):
    data = data if isinstance(data, bytes) else json.dumps(data).encode()
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def _claims(changes):
    now = int(time.time())
    claims = {"sub": "alice", "iss": ISSUER, "aud": AUDIENCE, "iat": now - 600, "exp": now + 3600}
    return _base64(claims | changes)


def unsigned_token(**claims):
    return f"{_base64({'alg': 'none'})}.{_claims(claims)}."


class Issuer:
    """Signs tokens with an RSA key, whose public half is in the file `jwks`."""

    def __init__(self, directory, key_id="first"):
        directory.mkdir(exist_ok=True)
        self._key, self._key_id = directory / "issuer.key", key_id
        run(["openssl", "genrsa", "-out", self._key, "2048"])
        modulus = run(["openssl", "rsa", "-in", self._key, "-noout", "-modulus"]).split("=")[1]
        key = {"kty": "RSA", "kid": key_id, "n": _base64(bytes.fromhex(modulus)), "e": "AQAB"}
        self.jwks = directory / "jwks.json"
        self.jwks.write_text(json.dumps({"keys": [key]}))

    def token(self, **claims):
        signed = f"{_base64({'alg': 'RS256', 'kid': self._key_id})}.{_claims(claims)}"
        sign = ["openssl", "dgst", "-sha256", "-sign", self._key]
        return f"{signed}.{_base64(subprocess.check_output(sign, input=signed.encode()))}"
