"""An identity provider on loopback: its keys by GET, and the broker's token by POST."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.ports import HOST
from support.credentials import Issuer

_ACCOUNT = "Basic " + base64.b64encode(b"broker:oauth").decode()
_GRANT = b"grant_type=client_credentials"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._reply(200, self.server.issuer.jwks.read_text())

    def do_POST(self):
        self.server.grants += 1
        form = self.rfile.read(int(self.headers["Content-Length"]))
        is_good = (self.headers["Authorization"], form) == (_ACCOUNT, _GRANT)
        self._reply(200 if is_good else 401, json.dumps({"access_token": self.server.token}))

    def _reply(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())


@contextmanager
def identity_provider(directory, identity=None):
    """With `identity`, a PEM key and certificate, it serves HTTPS over TLS 1.2."""
    with ThreadingHTTPServer((HOST, 0), _Handler) as server:
        if identity:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.maximum_version = ssl.TLSVersion.TLSv1_2
            context.load_cert_chain(identity)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.issuer = Issuer(directory / "issuer")
        server.grants = 0
        server.url = f"http{'s' if identity else ''}://{HOST}:{server.server_port}/"
        server.token = server.issuer.token(sub="broker")
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server
        finally:
            server.shutdown()
