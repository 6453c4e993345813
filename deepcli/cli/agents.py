"""`deep agents`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from deepcli.text import plain

app = typer.Typer(no_args_is_help=True)


@app.callback()
def group() -> None:
    """Subagents that the agent can delegate to."""


@app.command("list")
def list_agents(as_json: Annotated[bool, typer.Option("--json", help="Print an array of objects.")] = False) -> None:
    """Show the built-in subagents, and those of this project and this user."""
    from deepcli.app.agents import available
    from deepcli.app.settings import load_config

    agents = available(load_config(Path.cwd(), {}), lambda problem: typer.echo(plain(problem), err=True))
    if as_json:
        typer.echo(json.dumps([asdict(agent) for agent in agents], indent=2))
        return
    for agent in agents:
        typer.echo(plain(f"{agent.name}  ({agent.model}, {agent.source})\n    {agent.description}"))
