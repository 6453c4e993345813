"""`deep agents list`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from deepcli.app.extensions.agent_files import load_agents, overview
from deepcli.app.settings import load_config
from deepcli.ui.dialog import say, warn

app = typer.Typer(no_args_is_help=True)


@app.callback()
def agents() -> None:
    """See the subagents that the agent can delegate to."""


@app.command("list")
def list_(as_json: Annotated[bool, typer.Option("--json", help="Print an array of objects.")] = False) -> None:
    """Show the built-in subagents, and those of this project and this user."""
    rows = overview(load_agents(load_config(Path.cwd(), {}), warn))
    if as_json:
        return say(json.dumps(rows))
    return say("\n".join("{name}  ({model}, {source})\n    {description}".format_map(row) for row in rows))
