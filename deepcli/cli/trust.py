"""`deep trust`."""

from pathlib import Path
from typing import Annotated

import typer

from deepcli.app.settings import load
from deepcli.errors import UsageError
from deepcli.ui.dialog import confirm, has_terminal, say
from deepcli.ui.trust import describe

app = typer.Typer()


@app.command()
def trust(
    folder: Annotated[Path, typer.Argument(help="The project, or a folder in it.")] = Path(),
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="Stop trusting it.")] = False,
) -> None:
    """Show what this folder's settings would run, and trust it."""
    project = load(folder, {}).trust
    if revoke:
        project.revoke()
        return say(f"{project.root} is no longer trusted.")
    say(describe(project))
    if project.granted:
        return say("It is trusted already. `deep trust --revoke` takes that back.")
    if not yes and not has_terminal():
        raise UsageError("There is no terminal to ask on. To trust the folder, pass --yes.")
    if not yes and not confirm("Trust this folder?"):
        say("It stays untrusted.")
        raise typer.Exit(1)
    project.grant()
    return say("Trusted, until those settings change.")
