"""`deep [PROMPT]`."""

import sys
from typing import Annotated

import typer

from deepcli import __version__
from deepcli.cli import SUBCOMMANDS
from deepcli.cli.flags import Flags, with_flags
from deepcli.errors import UsageError
from deepcli.text import did_you_mean

app = typer.Typer(name="deep", pretty_exceptions_enable=False)
_ABOUT = "A coding agent for any model, whose every change can be undone.\n\n\b\nCommands (deep COMMAND --help):\n"
_ABOUT += "\n".join(f"  {name:10}{summary}" for name, summary in SUBCOMMANDS.items())


def _show_version(asked: bool) -> None:
    if asked:
        print(f"deep {__version__}")
        raise typer.Exit


@app.command(help=_ABOUT, context_settings={"help_option_names": ["-h", "--help"]})
@with_flags
def deep(
    flags: Flags,
    prompt: Annotated[list[str] | None, typer.Argument(metavar="[PROMPT]", help="The first thing to do.")] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    from deepcli.app.models import model_name

    if prompt and prompt[0] in SUBCOMMANDS:
        raise UsageError(f"Flags go after the command: deep {prompt[0]} [FLAGS] ...")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        if not (hint := did_you_mean(prompt[0], SUBCOMMANDS) if prompt else ""):
            model_name(flags.load_config())  # a missing key is the first thing to mend
        raise UsageError(f'`deep` needs a terminal. In a script or a pipe, use `deep run "PROMPT"`.{hint}')
    from deepcli.ui.first_run import first_run
    from deepcli.ui.repl import run_repl

    config = first_run(flags.cwd, flags.settings, flags.trust)
    first = " ".join(prompt) if prompt else None
    raise typer.Exit(run_repl(config, prompt=first, files=flags.files, resume=flags.conversation_id(config)))
