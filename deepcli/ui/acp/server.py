"""The protocol's methods."""

import asyncio
import signal
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

from acp import PROTOCOL_VERSION, Agent, Client, RequestError, run_agent, schema
from acp.connection import StreamDirection, StreamEvent

from deepcli import __version__
from deepcli.app.config import Config, McpServer
from deepcli.app.models import NO_MODEL, chosen_model
from deepcli.errors import DeepError, UsageError
from deepcli.log import Log
from deepcli.ui.acp.thread import Thread

CAPABILITIES = schema.AgentCapabilities(
    load_session=True,
    prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
    mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
    session_capabilities=schema.SessionCapabilities(
        list=schema.SessionListCapabilities(),
        resume=schema.SessionResumeCapabilities(),
        close=schema.SessionCloseCapabilities(),
        additional_directories=schema.SessionAdditionalDirectoriesCapabilities(),
    ),
)
SET_UP = schema.TerminalAuthMethod(type="terminal", id="set-up", name="Choose a model for deep", args=["--set-up"])
AUTH_REQUIRED, INVALID_PARAMS, INTERNAL_ERROR = -32000, -32602, -32603


async def serve(configure: Callable[[Path], Config]) -> None:
    """Answer on standard input and output until the editor hangs up. `configure` gives the settings for a folder."""
    server = Server(configure)
    answering = asyncio.create_task(run_agent(cast(Agent, server), observers=[server.observe]))
    for number in (signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, answering.cancel)
    try:
        with suppress(asyncio.CancelledError):
            await answering
    finally:
        for session_id in list(server.threads):
            await server.close_session(session_id)


class Server:
    """The library answers "method not found" for the optional methods that are not here."""

    def __init__(self, configure: Callable[[Path], Config]) -> None:
        self.threads: dict[str, Thread] = {}
        self._configure = configure
        self._log = Log.of_user()

    def on_connect(self, client: Client) -> None:
        self._client = client

    def observe(self, event: StreamEvent) -> None:
        """An editor drops updates for a session whose id it has not been given yet, so they wait for that answer."""
        if event.direction is StreamDirection.OUTGOING:
            result: dict[str, Any] = event.message.get("result") or {}
            if thread := self.threads.get(result.get("sessionId", "")):
                thread.editor.knows_session.set()

    async def initialize(
        self, protocol_version: int, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        has_terminal = client_capabilities and client_capabilities.auth and client_capabilities.auth.terminal
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_capabilities=CAPABILITIES,
            agent_info=schema.Implementation(name="deep", version=__version__),
            auth_methods=[SET_UP] if has_terminal else [],
        )

    async def new_session(self, cwd: str, **options: Any) -> schema.NewSessionResponse:
        thread = await self._open(cwd, None, **options)
        return schema.NewSessionResponse(session_id=thread.editor.session_id, modes=thread.modes)

    async def resume_session(self, session_id: str, cwd: str, **options: Any) -> schema.ResumeSessionResponse:
        thread = await self._open(cwd, session_id, **options)
        return schema.ResumeSessionResponse(modes=thread.modes)

    async def load_session(self, cwd: str, session_id: str, **options: Any) -> schema.LoadSessionResponse:
        thread = await self._open(cwd, session_id, **options)
        await thread.replay()
        return schema.LoadSessionResponse(modes=thread.modes)

    async def list_sessions(self, cwd: str | None = None, **_: Any) -> schema.ListSessionsResponse:
        with _explained():
            stored = self._log.conversations(cwd and self._configure(Path(cwd)).root)
        return schema.ListSessionsResponse(
            sessions=[
                schema.SessionInfo(
                    session_id=conversation.id,
                    cwd=cwd or conversation.project,
                    title=conversation.title,
                    updated_at=datetime.fromtimestamp(conversation.updated, UTC).isoformat(),
                )
                for conversation in stored
            ]
        )

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        if thread := self.threads.pop(session_id, None):
            await thread.close()
        return schema.CloseSessionResponse()

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        with _explained():
            return schema.PromptResponse(stop_reason=await self._thread(session_id).prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if thread := self.threads.get(session_id):
            thread.cancel()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> schema.SetSessionModeResponse:
        with _explained():
            self._thread(session_id).set_mode(mode_id)
        return schema.SetSessionModeResponse()

    def _thread(self, session_id: str) -> Thread:
        if session_id not in self.threads:
            raise RequestError.session_not_found(session_id)
        return self.threads[session_id]

    async def _open(
        self,
        cwd: str,
        resume: str | None,
        mcp_servers: Sequence[Any] | None = None,
        additional_directories: Sequence[str] | None = None,
        **_: Any,
    ) -> Thread:
        with _explained():
            if resume is not None:
                if not self._log.find(resume):
                    raise RequestError.session_not_found(resume)
                await self.close_session(resume)
            if not Path(cwd).is_absolute():
                raise UsageError(f"cwd must be an absolute path, not {cwd!r}.")
            config = self._configure(Path(cwd))
            if not chosen_model(config):
                raise RequestError(AUTH_REQUIRED, NO_MODEL)
            servers = {server.name: _mcp_server(server) for server in mcp_servers or ()}
            folders = (*config.add_dirs, *(additional_directories or ()))
            thread = Thread(self._client, replace(config, mcp=config.mcp | servers, add_dirs=folders), resume)
            await thread.opened()
        self.threads[thread.editor.session_id] = thread
        return thread


def _mcp_server(server: Any) -> McpServer:
    """The editor's servers come from the user's own settings there, so they need no trust."""
    if isinstance(server, schema.McpServerStdio):
        return McpServer(server.command, tuple(server.args), {item.name: item.value for item in server.env})
    if isinstance(server, schema.HttpMcpServer | schema.SseMcpServer):
        headers = {item.name: item.value for item in server.headers}
        return McpServer(url=server.url, headers=headers, sse=server.type == "sse")
    raise UsageError(f"deep cannot reach the MCP server {server.name}: it speaks stdio, HTTP and SSE.")


@contextmanager
def _explained() -> Generator[None]:
    """Editors show an error's message, so ours goes there."""
    try:
        yield
    except DeepError as error:
        raise RequestError(INVALID_PARAMS if isinstance(error, UsageError) else INTERNAL_ERROR, str(error)) from None
