"""`deep [PROMPT]`."""

import sys
from difflib import get_close_matches
from typing import TYPE_CHECKING, Annotated

import typer

from deepcli import __version__
from deepcli.app.startup import settling
from deepcli.cli import HELP_SETTINGS, SUBCOMMANDS, group, new_app
from deepcli.cli.flags import Flags, with_flags
from deepcli.errors import UsageError

if TYPE_CHECKING:
    from deepcli.app.config import Config

app = new_app()
_ABOUT = """A coding agent for any model, whose every change can be undone.

With no command, it starts a conversation in this folder. There, /help lists the keys.

\b
Commands, each with its own --help:
""" + "\n".join(f"  {name:10}{summary}" for name, summary in SUBCOMMANDS.items())


class _MustAsk(Exception):
    """The settings cannot be read without a question, which is asked with the prompt out of the way."""


def _show_version(asked: bool) -> None:
    if asked:
        print(f"deep {__version__}")
        raise typer.Exit


@app.command(help=_ABOUT, context_settings=HELP_SETTINGS)
@with_flags
def deep(
    flags: Flags,
    prompt: Annotated[list[str] | None, typer.Argument(metavar="[PROMPT]", help="The first thing to do.")] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    words = prompt or []
    _refuse_misplaced_command(words)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        from deepcli.app.models import model_name

        model_name(flags.load_config())  # a missing key is the first thing to mend
        raise UsageError('`deep` needs a terminal. In a script or a pipe, use `deep run "PROMPT"`.')
    raise typer.Exit(_converse(flags, " ".join(words)))


def for_completion() -> typer.Typer:
    """The shell completes the subcommands and the flags of `deep` itself from one command."""
    root = group(*SUBCOMMANDS)
    root.callback()(with_flags(lambda flags: None))  # pyright: ignore[reportUnknownLambdaType, reportUnknownArgumentType]
    return root


def _refuse_misplaced_command(words: list[str]) -> None:
    """A mistyped command would otherwise be sent to the model, and paid for."""
    if words and words[0] in SUBCOMMANDS:
        raise UsageError(f"Flags go after the command: deep {words[0]} [FLAGS] ...")
    if 0 < len(words) < 3 and words[0].isalpha() and (near := get_close_matches(words[0], SUBCOMMANDS, 1, 0.81)):
        raise UsageError(f"There is no command {words[0]}. Did you mean {near[0]}? As a prompt, type it inside `deep`.")


def _converse(flags: Flags, prompt: str) -> int:
    with settling():
        from deepcli.ui.repl import run_prompt_first
        from deepcli.ui.repl.loading import Opening

    def opening(config: "Config") -> Opening:
        return Opening(config, flags.conversation_id(config))

    try:
        return run_prompt_first(flags.cwd, lambda: opening(_config_unasked(flags)), prompt, flags.files)
    except _MustAsk:
        from deepcli.ui.first_run import first_run

    config = first_run(flags.cwd, flags.settings, flags.trust)
    return run_prompt_first(flags.cwd, lambda: opening(config), prompt, flags.files)


def _config_unasked(flags: Flags) -> "Config":
    from deepcli.app.models import chosen_model
    from deepcli.app.settings import load

    config, _, folder = load(flags.cwd, flags.settings, trust=flags.trust)
    if (folder.needed and not config.trusted) or not chosen_model(config):
        raise _MustAsk
    return config
