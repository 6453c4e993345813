"""The loopback server that plays a script."""

from __future__ import annotations

import json
import sys
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import TYPE_CHECKING, Any

from deepcli.testing.protocols import BYTES_PER_TOKEN, PROTOCOLS, settle
from deepcli.testing.script import Json, Reply, Request, Script

if TYPE_CHECKING:
    from pydantic_ai.models import Model


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ScriptedModel  # pyright: ignore[reportIncompatibleVariableOverride]

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self._send_json(404, {"error": {"message": f"nothing at {self.path}"}})

    def do_POST(self) -> None:
        raw = self._read_body()
        route = PROTOCOLS.get(self.path.split("?")[0].rsplit("/", 1)[-1])
        if route is None:
            return self.do_GET()
        request = Request(route[0], raw, time.monotonic())
        self.server.requests.append(request)
        reply = self.server.reply_to(request)
        if reply.status != 200:
            code = "context_length_exceeded" if request.refused == "window" else None
            kind = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}
            error = {"type": kind.get(reply.status, "api_error"), "message": reply.error, "code": code}
            self._send_json(reply.status, {"type": "error", "error": error}, reply.headers)
            request.answered = time.monotonic()
            return None
        whole, events = route[1](settle(request, reply))
        if request.body.get("stream"):
            self._send_stream(request, reply, events)
        else:
            request.answered = time.monotonic()
            self._send_json(200, whole)
        return None

    def _read_body(self) -> bytes:
        if "Content-Length" in self.headers:
            if len(body := self.rfile.read(size := int(self.headers["Content-Length"]))) < size:
                raise ConnectionError("The client hung up")
            return body
        chunks: list[bytes] = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _send_head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_json(self, status: int, body: Json, headers: dict[str, str] | None = None) -> None:
        data = json.dumps(body).encode()
        self._send_head(
            status, {"Content-Type": "application/json", "Content-Length": str(len(data))} | (headers or {})
        )
        self.wfile.write(data)

    def _send_stream(self, request: Request, reply: Reply, events: list[Json]) -> None:
        frames = [(f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events]
        if request.protocol == "chat":
            frames.append("data: [DONE]\n\n")
        chunks = [b"%x\r\n%s\r\n" % (len(f), f.encode()) for f in frames[: reply.cut_after]]
        self._send_head(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        while reply.delta_pause and len(chunks) > 1:
            self.wfile.write(chunks.pop(0))
            time.sleep(reply.delta_pause)
        self.close_connection = reply.cut_after is not None and not reply.cut_cleanly
        request.answered = time.monotonic()
        self.wfile.write(b"".join(chunks) + (b"" if self.close_connection else b"0\r\n\r\n"))


class ScriptedModel(ThreadingHTTPServer):
    """Serves `script`: replies in order (then "done"), or a function of the request."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, script: Script = (), window_tokens: int | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests: list[Request] = []
        self.window_tokens = window_tokens
        queue = iter(() if callable(script) else script)
        self._script: Callable[[Request], Reply] = script if callable(script) else lambda _: next(queue, Reply("done"))

    def __enter__(self) -> ScriptedModel:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a client that is killed hangs up
            super().handle_error(request, client_address)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_address[1]}"

    def env(self) -> dict[str, str]:
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "scripted",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "scripted",
        }

    def model(self, name: str = "openai-chat:gpt-4.1") -> Model:
        """A pydantic-ai model that talks to this server. The name picks the protocol, the window and the prices."""
        from pydantic_ai.models import infer_model
        from pydantic_ai.providers import infer_provider_class

        def provider(kind: str) -> Any:
            connect: Any = infer_provider_class(kind)
            return connect(base_url=self.url if kind == "anthropic" else f"{self.url}/v1", api_key="scripted")

        return infer_model(name, provider)

    def reply_to(self, request: Request) -> Reply:
        if (unpaired := request.unpaired_tool_ids()) and not request.body.get("previous_response_id"):
            request.refused = "unpaired"
            return Reply(status=400, error=f"tool calls and tool results do not pair up: {sorted(unpaired)}")
        tokens = len(request.raw) // BYTES_PER_TOKEN
        if self.window_tokens and tokens > self.window_tokens:
            request.refused = "window"
            return Reply(status=400, error=f"prompt is too long: {tokens} tokens > {self.window_tokens} maximum")
        return self._script(request)
