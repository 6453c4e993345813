"""The tools of the servers that are ready, as tools of the agent."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pydantic_ai import AbstractToolset, RunContext, ToolDefinition, ToolsetTool
from pydantic_ai.capabilities import AbstractCapability
from pydantic_core import SchemaValidator, core_schema

from deepcli.deps import DeepAgentDeps
from deepcli.effects import declares
from deepcli.features.mcp.connection import Connection
from deepcli.features.mcp.results import sendable
from deepcli.features.shelf import SHELF

if TYPE_CHECKING:
    from mcp.types import Tool

UPFRONT_BYTES = 8_000
"""Servers' tools are sent with each request until they fill this. The model finds the others by searching."""
MAX_TEXT = 2_000
"""Characters of a tool's description or a server's instructions."""
_MAX_NAME = 64
_NAMES_SHOWN = 10
_SERVER_VALIDATES = SchemaValidator(core_schema.dict_schema())


def tool_name(server: str, tool: str) -> str:
    """Claude Code's name for the tool, cut to what providers accept."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{server}__{tool}")
    return name if len(name) <= _MAX_NAME else _made_distinct(name, tool)


def _made_distinct(name: str, tool: str) -> str:
    return f"{name[: _MAX_NAME - 7]}_{hashlib.sha256(f'{name}/{tool}'.encode()).hexdigest()[:6]}"


def _size(tools: Sequence["Tool"]) -> int:
    return sum(len(json.dumps([tool.name, tool.description, tool.input_schema])) for tool in tools)


class _Toolset(AbstractToolset[DeepAgentDeps]):
    def __init__(self, connections: Sequence[Connection]) -> None:
        self._listed: dict[Connection, list[Tool] | None] = dict.fromkeys(connections)
        self._room = UPFRONT_BYTES
        self._tools: dict[str, ToolsetTool[DeepAgentDeps]] = {}
        self._calls: dict[str, tuple[Connection, str]] = {}
        self._notes: dict[Connection, str] = {}

    @property
    def id(self) -> str:
        return "mcp"

    async def get_tools(self, ctx: RunContext[DeepAgentDeps]) -> dict[str, ToolsetTool[DeepAgentDeps]]:
        for server, listed in self._listed.items():
            if server.state == "ready" and server.tools is not listed:
                self._listed[server] = server.tools
                self._take_in(server)
        self._room = 0  # From the first request on, a change to the tool list would break the provider's cache.
        return self._tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[DeepAgentDeps], tool: ToolsetTool[DeepAgentDeps]
    ) -> Any:
        server, own_name = self._calls[name]
        return sendable(await server.call(own_name, tool_args))

    def notes_on(self, tools: Iterable[str]) -> dict[str, str]:
        """What the model should know of the servers of `tools`."""
        servers = {self._calls[name][0] for name in tools if name in self._calls}
        return {f"MCP server {server.name}": note for server, note in self._notes.items() if server in servers}

    def _take_in(self, server: Connection) -> None:
        """Add the tools of a server that is new, or those that it has gained by a restart."""
        known = {name for owner, name in self._calls.values() if owner is server}
        new = [tool for tool in server.tools if tool.name not in known]
        on_demand = (size := _size(new)) > self._room
        self._room -= 0 if on_demand else size
        for tool in new:
            self._add(server, tool, on_demand=on_demand)
        names = ", ".join(tool.name for tool in new[:_NAMES_SHOWN])
        hint = f"load_tools finds {len(new)} tools, such as {names}. " if on_demand else ""
        if (new or not known) and (note := (hint + server.instructions[:MAX_TEXT]).strip()):
            self._notes[server] = note

    def _add(self, server: Connection, tool: "Tool", *, on_demand: bool) -> None:
        name = tool_name(server.name, tool.name)
        name = _made_distinct(name, tool.name) if name in self._tools else name
        effect = declares("external_read" if tool.annotations and tool.annotations.read_only_hint else "external")
        definition = ToolDefinition(
            name=name,
            description=(tool.description or "")[:MAX_TEXT],
            parameters_json_schema=tool.input_schema,
            strict=False,  # or an object without listed properties could only be empty
            metadata=effect | {SHELF: server.name if on_demand else None},
        )
        self._tools[name] = ToolsetTool(
            toolset=self, tool_def=definition, max_retries=5, args_validator=_SERVER_VALIDATES
        )
        self._calls[name] = server, tool.name


@dataclass
class McpTools(AbstractCapability[DeepAgentDeps]):
    """The tools of MCP servers. It never waits: those of a server that is late load on demand once it is ready."""

    connections: Sequence[Connection] = ()
    _toolset: _Toolset = field(init=False)

    def __post_init__(self) -> None:
        self._toolset = _Toolset(self.connections)

    def get_toolset(self) -> AbstractToolset[DeepAgentDeps]:
        return self._toolset

    def get_state(self, ctx: RunContext[DeepAgentDeps]) -> dict[str, Any] | None:
        notes = self._toolset.notes_on(ctx.tools)
        return {"mcp_servers": notes} if notes else None
