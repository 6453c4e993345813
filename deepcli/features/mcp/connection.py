"""One server, connected in the background, so that nothing has to wait for it."""

import asyncio
import logging
import os
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, cast

from pydantic_ai import ToolFailed

from deepcli.features.mcp.transport import Program, Remote

if TYPE_CHECKING:
    from mcp.types import Tool
    from pydantic_ai.mcp import MCPToolset

GOODBYE_SECONDS = 1.0
"""How long a server has to end by itself."""


class Connection:
    def __init__(self, name: str, server: Program | Remote, report: Callable[[str], None], timeout: float = 60) -> None:
        self.name, self.server, self.timeout = name, server, timeout
        self.state: Literal["starting", "ready", "failed"] = "starting"
        self.problem = ""
        self.instructions = ""
        self.tools: list[Tool] = []
        """They stay when the server dies: the model's tool list does not change, and a call starts it again."""
        self.settled = asyncio.Event()
        self._report = report
        self._closing = asyncio.Event()
        self._restarting = asyncio.Lock()
        self._client: MCPToolset[Any] | None = None
        self._task: asyncio.Task[None] | None = None

    def start(self) -> None:
        self.state, self.problem = "starting", ""
        self.settled.clear()
        self._closing.clear()
        self._task = asyncio.create_task(self._serve())

    async def close(self) -> None:
        if (task := self._task) is None:
            return
        self._closing.set()
        try:
            await asyncio.wait([task], timeout=GOODBYE_SECONDS if self.state == "ready" else 0)
        finally:
            self.server.abandon()
            task.cancel()
        await asyncio.wait([task])

    async def restart(self) -> None:
        await self.close()
        self.start()

    async def call(self, tool: str, args: dict[str, Any]) -> Any:
        try:
            async with asyncio.timeout(self.timeout):
                return await self._call(await self._running_client(), tool, args)
        except TimeoutError as error:
            raise ToolFailed(f"The MCP server {self.name} gave no answer in {self.timeout:g} s.") from error

    async def _running_client(self) -> "MCPToolset[Any]":
        async with self._restarting:
            if self.state == "failed":
                await self.restart()
        await self.settled.wait()
        if self._client is None:
            raise ToolFailed(f"The MCP server {self.name} is not running: {self.problem}")
        return self._client

    async def _call(self, client: "MCPToolset[Any]", tool: str, args: dict[str, Any]) -> Any:
        try:
            return await client.direct_call_tool(tool, args)
        except ToolFailed:
            raise
        except Exception as error:
            if await _answers(client):
                raise ToolFailed(_root_cause(error)) from error
            self._fail(error)
            raise ToolFailed(f"The MCP server {self.name} failed: {self.problem}. A new call restarts it.") from error

    async def _serve(self) -> None:
        try:
            await asyncio.to_thread(_import_library)
            from pydantic_ai.mcp import MCPToolset

            with self.server.transport(self._report) as transport:
                client = MCPToolset[Any](transport, tool_error_behavior="failed", init_timeout=None, read_timeout=None)
                async with client:
                    self.tools = await client.list_tools() if client.capabilities.tools else []
                    self.instructions = client.instructions or ""
                    self._client, self.state = client, "ready"
                    self.settled.set()
                    await self._closing.wait()
        except Exception as error:
            if not self._closing.is_set():
                self._fail(error)
        finally:
            self._client = None
            self.settled.set()

    def _fail(self, error: BaseException) -> None:
        self.state, self.problem = "failed", self.server.explain(self.name, _root_cause(error))
        self._report(f"The MCP server {self.name} failed: {self.problem}")


async def _answers(client: "MCPToolset[Any]") -> bool:
    """A refused call and a lost connection raise the same error."""
    try:
        await client.client.list_tools_mcp()
    except Exception:
        return False
    return True


def _import_library() -> None:
    """It would log to the terminal, over the prompt. What matters of that reaches the user through `report`."""
    os.environ.setdefault("FASTMCP_LOG_ENABLED", "false")
    for name in ("fastmcp", "mcp"):
        logging.getLogger(name).addHandler(logging.NullHandler())
    import_module("pydantic_ai.mcp")


def _root_cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = cast(BaseExceptionGroup[BaseException], error).exceptions[0]
    return str(error).partition("\n")[0].rstrip(".") or type(error).__name__
