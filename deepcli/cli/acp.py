"""`deep acp`."""

from pathlib import Path
from typing import Annotated

import typer

from deepcli.app.config import Config
from deepcli.app.settings import load_config
from deepcli.app.startup import settling
from deepcli.cli.flags import Flags, with_flags
from deepcli.errors import UsageError
from deepcli.ui.first_run import first_run

app = typer.Typer()


@app.command()
@with_flags
def acp(
    flags: Flags,
    set_up: Annotated[bool, typer.Option("--set-up", help="Only ask the first run's questions.")] = False,
) -> None:
    """Serve an editor over the Agent Client Protocol, on standard input and output."""
    if flags.resume or flags.continue_ or flags.file:
        raise UsageError(
            "The editor chooses the conversation and its files: leave out --resume, --continue and --file."
        )
    if set_up:
        first_run(flags.cwd, flags.settings, flags.trust)
        return

    def configure(folder: Path) -> Config:
        return load_config(folder, flags.settings, trust=flags.trust)

    with settling():
        import asyncio

        from deepcli.ui.acp.server import serve

    asyncio.run(serve(configure))
