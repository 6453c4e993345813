"""`deep skills list`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from deepcli.app.extensions.places import load_skills
from deepcli.app.settings import load_config
from deepcli.ui.dialog import say, warn

app = typer.Typer(no_args_is_help=True)


@app.callback()
def skills() -> None:
    """See the skills that the agent can load."""


@app.command("list")
def list_(as_json: Annotated[bool, typer.Option("--json", help="Print an array of objects.")] = False) -> None:
    """List this project's skills, yours and the bundled ones, and name any that is broken."""
    found = load_skills(load_config(Path.cwd(), {}), warn)
    if as_json:
        return say(json.dumps([{"name": s.name, "description": s.description, "path": str(s.folder)} for s in found]))
    width = min(32, max((len(skill.name) for skill in found), default=0))
    return say("\n".join(f"{skill.name:{width}}  {skill.description[:100]}" for skill in found))
