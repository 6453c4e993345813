"""MCP servers. Importing this package imports no MCP library: a `Connection` does that in the background."""

from deepcli.features.mcp.connection import Connection
from deepcli.features.mcp.tools import McpTools
from deepcli.features.mcp.transport import Program, Remote

__all__ = ["Connection", "McpTools", "Program", "Remote"]
