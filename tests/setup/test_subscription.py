"""The real commands against a stand-in for OpenAI's hosts: a loopback proxy that answers everything itself."""

import base64
import hashlib
import json
import shutil
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
from rig import DEEP, eventually

from deepcli.app.models.keys import KEYS, stored_key


class OpenAI(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.answer(200, b"")
        with self.server.tls.wrap_socket(self.connection, server_side=True) as secured:
            OpenAI(secured, self.client_address, self.server)
        self.close_connection = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.endswith("/usercode"):
            self.answer(200, {"device_auth_id": "d", "user_code": "WXYZ-1234", "interval": 1})
        elif self.path.endswith("/deviceauth/token"):
            self.answer(200, {"authorization_code": "code", "code_verifier": "v"})
        elif self.path == "/oauth/token":
            self.server.grants.append(dict(parse_qsl(body.decode())))
            number = len(self.server.grants)
            self.answer(
                200, {"access_token": f"access{number}", "refresh_token": f"refresh{number}", "account_id": "a"}
            )
        elif self.headers["Authorization"] == "Bearer access2":
            self.answer(200, httpx2.post(f"{self.server.model}/v1/responses", content=body, trust_env=False).content)
        else:
            self.answer(401, {"error": {"message": "expired"}})

    def answer(self, status, body):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        if data:
            self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


@pytest.fixture
def service(project, home, monkeypatch):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl, for the certificate")
    certificate, key = home / "certificate.pem", home / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=stand-in -addext"
    names = "subjectAltName=DNS:auth.openai.com,DNS:chatgpt.com"
    subprocess.run([*request.split(), names, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    with project.serving() as model, ThreadingHTTPServer(("127.0.0.1", 0), OpenAI) as server:
        server.tls, server.grants, server.model = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), [], model.url
        server.tls.load_cert_chain(certificate, key)
        for name in [*model.env(), "NO_PROXY", "no_proxy"]:
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        monkeypatch.setenv("BROWSER", "true")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_device_sign_in_serves_a_run_and_keeps_refreshed_tokens(project, service):
    said = project.deep("login", "openai-codex", "--device").out
    assert "WXYZ-1234" in said and "access1" not in said and KEYS.path.stat().st_mode & 0o777 == 0o600
    assert project.deep("run", "Go.").out.strip() == "done"
    assert service.grants[1]["refresh_token"] == "refresh1"
    assert json.loads(stored_key("openai-codex"))["refresh_token"] == "refresh2"


def test_a_browser_sign_in_exchanges_the_code_that_comes_back(service):
    try:
        socket.create_server(("localhost", 1455)).close()
    except OSError:
        pytest.skip("the one port that OpenAI redirects to is taken")

    def come_back():
        try:
            return httpx2.get(asked["redirect_uri"], params={"state": asked["state"], "code": "c"}, trust_env=False)
        except httpx2.ConnectError:
            return None

    with subprocess.Popen([DEEP, "login", "openai-codex"], stdout=subprocess.PIPE, text=True) as login:
        try:
            address = next(line for line in login.stdout if line.startswith("https://"))
            asked = dict(parse_qsl(urlsplit(address.strip()).query))
            eventually(come_back)
            assert login.wait(60) == 0
        finally:
            login.kill()
    (grant,) = service.grants
    proof = base64.urlsafe_b64encode(hashlib.sha256(grant["code_verifier"].encode()).digest()).rstrip(b"=").decode()
    assert (grant["code"], proof) == ("c", asked["code_challenge"]) and "access1" in stored_key("openai-codex")
