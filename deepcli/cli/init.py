"""`deep init`."""

from pathlib import Path

import typer

from deepcli.app.settings import project_file
from deepcli.app.settings.sources import find_root
from deepcli.app.starter import write_starter
from deepcli.ui.dialog import say

app = typer.Typer()


@app.command()
def init() -> None:
    """Give this project a .deep/config.toml to start from."""
    file = project_file(find_root(Path.cwd()))
    if not write_starter(file):
        return say(f"{file} exists already, and was left as it is. `deep config show` shows what is in effect.")
    say(f"Wrote {file}.")
    return say("Its comments show what a project usually sets. In deep, /init writes an AGENTS.md for the project.")
