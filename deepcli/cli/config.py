"""`deep config show|get|set|unset`."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from deepcli.app.models import chosen_model
from deepcli.app.settings import Loaded, load, project_file, set_value, user_file
from deepcli.app.settings.notation import is_one_item, parse_key, parse_value
from deepcli.app.settings.setting import Setting, in_effect, nest, value_at
from deepcli.app.settings.sources import defaults, find_root
from deepcli.errors import UsageError
from deepcli.text import spelled_out
from deepcli.ui.dialog import say, warn

app = typer.Typer(help="Show and change settings.", no_args_is_help=True)

KeyName = Annotated[str, typer.Argument(metavar="KEY", help="Dotted, such as model or permissions.deny.")]
InProject = Annotated[bool, typer.Option("--project", help="Write the project's .deep/config.toml, not your own file.")]


@app.command()
def show(as_json: Annotated[bool, typer.Option("--json", help="Print an array of objects.")] = False) -> None:
    """Show each setting in effect here, and where it comes from."""
    config, given, _ = _load()
    by_key = [Setting("model", model, "default, for the key that you have")] if (model := chosen_model(config)) else []
    settings = [setting.masked() for setting in in_effect([*by_key, *defaults(), *given])]
    if as_json:
        return say(json.dumps([{"key": key, "value": value, "source": source} for key, value, source, _ in settings]))
    width = min(44, max(len(str(setting)) for setting in settings))
    return say(spelled_out("\n".join(f"{setting!s:{width}}  # {setting.source}" for setting in settings)))


@app.command()
def get(key: KeyName) -> None:
    """Print the value in effect here. The exit code is 1 if there is none."""
    value = value_at(nest([*defaults(), *_load().settings]), parse_key(key))
    if value is None:
        warn(f"{key} is not set.")
        raise typer.Exit(1)
    say(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


@app.command("set", context_settings={"ignore_unknown_options": True})
def set_(
    key: KeyName,
    value: Annotated[
        str, typer.Argument(help='One item joins a list. A whole list is written as in TOML: ["a", "b"].')
    ],
    project: InProject = False,
) -> None:
    """Set a value. Comments in the file stay."""
    path = parse_key(key)
    set_value(_file(project), path, parse_value(value, path), extend=is_one_item(value, path))
    say(f"Set {key} in {_file(project)}")
    if project:
        with suppress(UsageError):  # another key may still be wrong
            _load()  # says so if the new value waits for trust


@app.command()
def unset(key: KeyName, project: InProject = False) -> None:
    """Remove a value, or a misspelt key."""
    set_value(_file(project), parse_key(key, known=False), None)
    say(f"{key} is not set in {_file(project)}")


def _file(project: bool) -> Path:
    return project_file(find_root(Path.cwd())) if project else user_file()


def _load() -> Loaded:
    loaded = load(Path.cwd(), {})
    for warning in loaded.config.warnings:
        warn(warning)
    return loaded
