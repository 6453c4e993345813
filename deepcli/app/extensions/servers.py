"""The configured MCP servers, made ready to connect to."""

import hashlib
import os
import re
from collections.abc import Mapping

from deepcli.app.config import Config, McpServer
from deepcli.app.models import key_variables
from deepcli.backends.shell import without_model_keys
from deepcli.errors import UsageError
from deepcli.extension_files.discovery import Report
from deepcli.features.mcp import Connection, Program, Remote
from deepcli.paths import data_dir

_VARIABLE = re.compile(r"\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}")


def connections(config: Config, report: Report) -> list[Connection]:
    """One for each server that is whole. None is started yet."""
    made: list[Connection] = []
    for name, server in config.mcp.items():
        try:
            made.append(Connection(name, reach(name, server, config), report, server.timeout))
        except UsageError as error:
            report(f"Skipped the MCP server {name}: {error}")
    return made


def reach(name: str, server: McpServer, config: Config) -> Program | Remote:
    project = {"CLAUDE_PROJECT_DIR": str(config.root), "DEEP_PROJECT_DIR": str(config.root)}
    variables = os.environ | project
    if server.url:
        headers = {key: expand(value, variables) for key, value in server.headers.items()}
        return Remote(expand(server.url, variables), headers, server.sse, server.oauth)
    env = without_model_keys(variables, key_variables(config))
    env |= {key: expand(value, variables) for key, value in server.env.items()}
    command, *args = (expand(word, variables) for word in (server.command or "", *server.args))
    log = data_dir("mcp") / f"{hashlib.sha256(f'{config.root}/{name}'.encode()).hexdigest()[:12]}.log"
    return Program(os.path.expanduser(command), args, env, config.root, log)


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Fill in `${VAR}` and `${VAR:-default}`, as a shell would."""

    def fill(match: re.Match[str]) -> str:
        name, default = match["name"], match["default"]
        if default is None and name not in variables:
            raise UsageError(f"{name} is not set. Set it, or give a default as in ${{{name}:-value}}.")
        return variables.get(name) or default or ""

    return _VARIABLE.sub(fill, text)
