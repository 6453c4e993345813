"""`deep mcp add|list|remove|login|logout`."""

import asyncio
import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from deepcli.app.settings import load, project_file, set_value, user_file
from deepcli.app.settings.setting import Setting, in_effect
from deepcli.app.settings.sources import find_root
from deepcli.errors import DeepError, UsageError
from deepcli.text import did_you_mean
from deepcli.ui.dialog import say, warn

if TYPE_CHECKING:
    from deepcli.features.mcp import Remote

app = typer.Typer(help="Add, list and remove MCP servers.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The server's name.")]


@app.command(context_settings={"ignore_unknown_options": True})
def add(
    name: Name,
    target: Annotated[list[str], typer.Argument(help="An address, or after `--` a command and its arguments.")],
    env: Annotated[list[str] | None, typer.Option("--env", "-e", help="NAME=VALUE, for a command.")] = None,
    header: Annotated[list[str] | None, typer.Option("--header", "-H", help="'Name: value'.")] = None,
    transport: Annotated[str | None, typer.Option("--transport", help="stdio, http or sse.")] = None,
    oauth: Annotated[bool, typer.Option("--oauth", help="Sign in through the browser.")] = False,
    project: Annotated[bool, typer.Option("--project", help="Write the project's config.")] = False,
) -> None:
    """Add a server, as in `deep mcp add git -- mcp-server-git` or `deep mcp add docs https://example.com/mcp`."""
    if not re.fullmatch(r"[\w-]+", name):
        raise UsageError(f"A server's name holds only letters, digits, - and _, unlike {name}.")
    if transport not in (None, "stdio", "http", "sse"):
        raise UsageError(f"--transport is stdio, http or sse, not {transport}.")
    first, *rest = target
    if first.startswith("-"):
        raise UsageError(f"deep mcp add has no option {first}. Put the server's command after `--`.")
    server: dict[str, Any]
    if transport in ("http", "sse") or re.match(r"https?://", first):
        if rest or env:
            raise UsageError("An address takes no arguments and no --env. Pass a token with --header.")
        server = {"url": first, "headers": _pairs(header, ":"), "oauth": oauth, "sse": transport == "sse"}
    else:
        if header or oauth:
            raise UsageError("--header and --oauth are for an address. Pass a token to a command with --env.")
        server = {"command": first, "args": rest, "env": _pairs(env, "=")}
    file = project_file(find_root(Path.cwd())) if project else user_file()
    if any(known == name and setting.source == str(file) for known, setting, _ in _servers()):
        raise UsageError(f"{file} already has a server named {name}. Run `deep mcp remove {name}` first.")
    set_value(file, ["mcp", name], {key: value for key, value in server.items() if value})
    say(f"Added {name} to {file}." + " It starts once you have run `deep trust`." * project)


@app.command("list")
def list_(as_json: Annotated[bool, typer.Option("--json", help="Print an array of objects.")] = False) -> None:
    """List the servers that are configured here, without starting them."""
    for warning in load(Path.cwd(), {}).config.warnings:
        warn(warning)
    servers = {name: (setting, trusted) for name, setting, trusted in _servers()}
    rows: list[dict[str, Any]] = [
        {"name": name, **setting.masked().value, "source": setting.source, "trusted": trusted}
        for name, (setting, trusted) in servers.items()
    ]
    if as_json:
        return say(json.dumps(rows))
    for row in rows:
        target = row.get("url") or shlex.join([row["command"], *row.get("args", ())])
        say(f"{row['name']}  {target}  # {row['source']}{'' if row['trusted'] else ', not trusted'}")
    return None if rows else say("No MCP server is configured. Add one with `deep mcp add`.")


@app.command()
def remove(
    name: Name,
    project: Annotated[bool, typer.Option("--project", help="Only from the project's config.")] = False,
) -> None:
    """Remove a server from the file that it comes from."""
    ours = [project_file(find_root(Path.cwd())), *([] if project else [user_file()])]
    sources = [Path(setting.source) for known, setting, _ in _servers() if known == name]
    if not sources:
        raise _unknown(name)
    if (file := next((file for file in ours if file in sources), None)) is None:
        raise UsageError(f"{name} comes from {sources[-1]}. Remove it there.")
    set_value(file, ["mcp", name], None)
    say(f"Removed {name} from {file}.")


@app.command()
def login(name: Name) -> None:
    """Sign in to an HTTP server through the browser, and keep the tokens."""
    from deepcli.features.mcp import Connection

    async def connect() -> Connection:
        connection = Connection(name, replace(_remote(name), oauth=True), warn)
        connection.start()
        try:
            await connection.settled.wait()
        finally:
            await connection.close()
        return connection

    connection = asyncio.run(connect())
    if connection.problem:
        raise DeepError(f"Could not sign in to {name}.")
    say(f"Connected to {name}, which has {len(connection.tools)} tools.")


@app.command()
def logout(name: Name) -> None:
    """Forget a server's tokens."""
    if (tokens := _remote(name).tokens).exists():
        shutil.rmtree(tokens)
    say(f"No tokens are kept for {name}.")


def _servers() -> list[tuple[str, Setting, bool]]:
    """Each definition with its name and whether it may start. Of two with one name, the later is in effect."""
    loaded = load(Path.cwd(), {})
    withheld = [] if loaded.config.trusted else in_effect(loaded.trust.needed.values())
    return [
        (setting.key.removeprefix("mcp."), setting, trusted)
        for settings, trusted in ((withheld, False), (loaded.settings, True))
        for setting in settings
        if setting.key.startswith("mcp.")
    ]


def _remote(name: str) -> "Remote":
    from deepcli.app.extensions.servers import reach
    from deepcli.features.mcp import Remote

    config = load(Path.cwd(), {}).config
    if name not in config.mcp:
        raise _unknown(name)
    if not isinstance(server := reach(name, config.mcp[name], config), Remote):
        raise UsageError(f"{name} is a program, and only HTTP servers have a sign-in.")
    return server


def _unknown(name: str) -> UsageError:
    hint = did_you_mean(name, (known for known, _, trusted in _servers() if trusted))
    return UsageError(f"No MCP server named {name} is in use here.{hint} See `deep mcp list`.")


def _pairs(given: list[str] | None, separator: str) -> dict[str, str]:
    pairs = [text.partition(separator) for text in given or ()]
    if wrong := [name for name, found, _ in pairs if not found]:
        raise UsageError(f"{wrong[0]} must have the form NAME{separator}VALUE.")
    return {name.strip(): value.strip() for name, _, value in pairs}
