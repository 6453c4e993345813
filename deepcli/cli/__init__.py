"""The `deep` command. Only the subcommand that was asked for is imported."""

import os
import sys
from importlib import import_module
from io import TextIOWrapper

import typer

from deepcli.errors import DeepError
from deepcli.text import plain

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


def main() -> None:
    os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
    os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an ASCII locale cannot print every name
    first = sys.argv[1] if len(sys.argv) > 1 else ""
    try:
        if first in SUBCOMMANDS:
            group(first)()
        elif "_DEEP_COMPLETE" in os.environ:
            group(*SUBCOMMANDS)()
        else:
            import_module("deepcli.cli.interactive").app()
    except (DeepError, OSError) as error:
        print(f"deep: {plain(str(error))}", file=sys.stderr)
        sys.exit(getattr(error, "exit_code", 1))
    except KeyboardInterrupt:
        sys.exit(130)


def group(*names: str) -> typer.Typer:
    """A `deep` that has these subcommands. Each is the `app` of the module of its name."""
    root = typer.Typer(
        name="deep", pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
    )
    root.callback()(lambda: None)
    for name in names:
        app: typer.Typer = import_module(f"deepcli.cli.{name}").app
        if len(app.registered_commands) == 1 and not (app.registered_callback or app.info.help):
            app.registered_commands[0].name = name
            root.add_typer(app)
        else:
            root.add_typer(app, name=name, no_args_is_help=True)
    return root
