"""A device that reaches its server through TLS, ended by a relay on loopback."""

import select
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import suppress

import pytest

from gears_local.sync.http import checked_url
from gears_schemas.errors import GearsError
from tests.support.lab import eventually


@pytest.fixture
def secured(lab):
    """The server's https address, its certificate, and every byte that clients sent through."""
    upstream, certificate, key = lab.server().port, lab.folder / "cert.pem", lab.folder / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test"
    names = "-addext", "subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), *names, "-keyout", key, "-out", certificate], check=True)
    tls, heard = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    tls.load_cert_chain(certificate, key)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                tls.wrap_socket(self.request, server_side=True) as near,
                socket.create_connection(("127.0.0.1", upstream)) as far,
            ):
                while data := (source := select.select([near, far], [], [])[0][0]).recv(1 << 20):
                    heard.extend([data] * (source is near))
                    (far if source is near else near).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, args=(0.02,), daemon=True).start()
        yield f"https://127.0.0.1:{relay.server_address[1]}", str(certificate), heard
        relay.shutdown()


def test_only_a_trusted_certificate_gets_the_password_and_then_all_of_sync_works(lab, secured):
    url, certificate, heard = secured
    a, b = lab.device("a"), lab.device("b")
    assert "SSL_CERT_FILE" in a.login(url, code=3)["error"]["message"]
    missing = {"SSL_CERT_FILE": str(lab.folder / "none.pem")}
    assert "none.pem" in a.login(url, code=1, env=missing)["error"]["message"]
    a.env["SSL_CERT_FILE"] = b.env["SSL_CERT_FILE"] = certificate
    assert "not trusted" in a.login(url.replace("127.0.0.1", "localhost"), code=3)["error"]["message"]
    assert heard == []

    a.login(url), b.login(url)
    b.start("run", "--no-mcp", "--poll", 3600)
    eventually(lambda: any(b"/v1/events" in data for data in heard))
    a.run("session", "new", "--kind", "done", "over TLS")
    a.run("sync")
    eventually(lambda: b.texts() == ["over TLS"])


@pytest.mark.parametrize("url", ["https://:secret@gears.example", "https://me:secret@gears.example", "a..b"])
def test_an_address_with_a_password_or_an_empty_label_is_refused_unsaid(url):
    with pytest.raises(GearsError, match="not a server's address") as caught:
        checked_url(url)
    assert "secret" not in str(caught.value)
