"""The `deep` command. Only the subcommand that was asked for is imported."""

import os
import sys
from importlib import import_module
from io import TextIOWrapper
from typing import TYPE_CHECKING

from deepcli.app.startup import settling
from deepcli.errors import DeepError

if TYPE_CHECKING:
    from typer import Typer

SUBCOMMANDS = {
    "run": "Do one task, with no questions",
    "rewind": "Undo the last turn",
    "redo": "Take back a rewind",
    "sessions": "List, show, export and delete conversations",
    "cost": "Show what was spent",
    "init": "Write a project's first config",
    "config": "Show and change settings",
    "trust": "Let this folder's settings run things",
    "login": "Store a key, or sign in",
    "doctor": "Check the set-up",
    "skills": "List skills",
    "agents": "List subagents",
    "mcp": "Add, list and remove MCP servers",
    "batch": "Do many tasks, each in a worktree",
    "worker": "Take tasks of a batch from Temporal",
    "acp": "Serve an editor",
    "demo": "Take a tour, with no key",
}
HELP_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}


def main() -> None:
    os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
    os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    if isinstance(sys.stdout, TextIOWrapper):  # an ASCII locale cannot print every name
        sys.stdout.reconfigure(errors="backslashreplace")  # pyright: ignore[reportUnknownMemberType]
    try:
        with settling():
            app = _app_for(sys.argv[1] if len(sys.argv) > 1 else "")
        app()
    except (DeepError, OSError) as error:
        from deepcli.text import plain

        print(f"deep: {plain(str(error))}", file=sys.stderr)
        sys.exit(getattr(error, "exit_code", 1))
    except KeyboardInterrupt:
        sys.exit(130)


def _app_for(first_word: str) -> "Typer":
    if "_DEEP_COMPLETE" in os.environ:
        return import_module("deepcli.cli.interactive").for_completion()
    return group(first_word) if first_word in SUBCOMMANDS else import_module("deepcli.cli.interactive").app


def new_app() -> "Typer":
    from typer import Typer

    return Typer(name="deep", pretty_exceptions_enable=False, rich_markup_mode=None, context_settings=HELP_SETTINGS)


def group(*names: str) -> "Typer":
    """A `deep` that has these subcommands. Each is the `app` of the module of its name."""
    root = new_app()
    root.callback()(lambda: None)
    for name in names:
        app: Typer = import_module(f"deepcli.cli.{name}").app
        if len(app.registered_commands) == 1 and not (app.registered_callback or app.info.help):
            app.registered_commands[0].name = name
            root.add_typer(app)
        else:
            root.add_typer(app, name=name, no_args_is_help=True)
    return root
