"""`deep demo`."""

import typer

app = typer.Typer()


@app.command()
def demo() -> None:
    """Take a tour with no key: a scripted model drives the real tools in a scratch project."""
    from deepcli.ui.tour import take_tour

    raise typer.Exit(take_tour())
