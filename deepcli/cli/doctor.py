"""`deep doctor`."""

from pathlib import Path

import typer

from deepcli.ui.dialog import say

app = typer.Typer()


@app.command()
def doctor() -> None:
    """Check the settings, the model, the sandbox and the tools, and say how to mend what is wrong."""
    from deepcli.app.doctor import examine

    failed = False
    for status, subject, detail in examine(Path.cwd()):
        say(f"{status:5} {subject:9} {detail}".replace("\n", "\n" + " " * 16))
        failed |= status == "FAIL"
    raise typer.Exit(int(failed))
