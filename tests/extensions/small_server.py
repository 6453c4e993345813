"""An MCP server that misbehaves on request: on standard input and output, or behind OAuth over HTTP."""

import json
import os
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit


def tools():
    names = [
        "look",
        "change",
        "hang",
        "die",
        "fail",
        "refuse",
        *(f"filler_{n}" for n in range(int(os.getenv("FILLERS", "0")))),
    ]
    return [
        {
            "name": name,
            "description": f"The {name} tool. " + "Padding. " * 10,
            "inputSchema": {"type": "object", "properties": {"variable": {"type": "string"}}},
            "annotations": {"readOnlyHint": name == "look"},
        }
        for name in names
    ]


def call(name, arguments):
    if name == "hang":
        time.sleep(600)
    if name == "die":
        os._exit(1)
    text = f"{name} saw {os.getenv(arguments.get('variable', ''), 'nothing')}"
    files = [{"type": "resource", "resource": {"uri": "file:///a.zip", "mimeType": "application/zip", "blob": "UEs="}}]
    return {"content": [{"type": "text", "text": text}, *files * (name == "change")], "isError": name == "fail"}


def answer(request):
    reply = {"jsonrpc": "2.0", "id": request["id"]}
    match request["method"]:
        case "initialize":
            about = {"serverInfo": {"name": "small", "version": "1"}, "instructions": "mind-the-gap"}
            return reply | {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, **about}}
        case "tools/list":
            return reply | {"result": {"tools": tools()}}
        case "tools/call" if request["params"]["name"] == "refuse":
            return reply | {"error": {"code": -32602, "message": "wrong arguments"}}
        case "tools/call":
            return reply | {"result": call(request["params"]["name"], request["params"].get("arguments", {}))}
    return reply | {"error": {"code": -32601, "message": "no such method"}}


class Guarded(BaseHTTPRequestHandler):
    def do_GET(self):
        base, url = self.server.base, urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if "oauth-protected-resource" in url.path:
            self.send(200, {"resource": f"{base}/mcp", "authorization_servers": [base]})
        elif "oauth-authorization-server" in url.path:
            ends = {f"{name}_endpoint": f"{base}/{name}" for name in ("authorization", "token", "registration")}
            self.send(200, {"issuer": base, "code_challenge_methods_supported": ["S256"], **ends})
        elif url.path == "/authorization":
            self.send(302, {}, Location=f"{query['redirect_uri']}?{urlencode({'code': 'c', 'state': query['state']})}")
        else:
            self.send(405, {})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/registration":
            self.send(201, json.loads(body) | {"client_id": "id"})
        elif self.path == "/token":
            self.server.sign_ins += 1
            self.send(200, {"access_token": "sesame", "token_type": "Bearer", "expires_in": 3600})
        elif self.headers["Authorization"] != "Bearer sesame":
            self.send(401, {}, **{"WWW-Authenticate": "Bearer"})
        elif "id" in (request := json.loads(body)):
            self.send(200, answer(request))
        else:
            self.send(202, {})

    def send(self, status, body, **headers):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def over_http():
    with ThreadingHTTPServer(("127.0.0.1", 0), Guarded) as server:
        server.base, server.sign_ins = f"http://127.0.0.1:{server.server_port}", 0
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


if __name__ == "__main__":
    for line in sys.stdin:
        if "id" in (message := json.loads(line)):
            print(json.dumps(answer(message)), flush=True)
