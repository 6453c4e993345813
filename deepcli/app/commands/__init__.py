"""The one registry of slash commands, which feeds completion, `/help`, editors and the docs."""

import re
from collections.abc import Iterable, Mapping
from importlib import import_module

from deepcli.app.commands.registry import Command
from deepcli.errors import UsageError
from deepcli.text import did_you_mean

_GROUPS = ("basics", "undo", "safety", "long", "agents", "extensions")
_REPLACEABLE = ("init", "review")
_ALIASES = {"quit": "exit", "new": "clear", "undo": "rewind", "permissions": "approvals"}
_LINE = re.compile(r"/([\w:.-]+)(?:\s+(.*))?", re.DOTALL)


def all_commands(own: Iterable[Command] = ()) -> dict[str, Command]:
    """The built-in commands, then the user's `own`, which can replace only the two that are mere prompts."""
    groups: list[list[Command]] = [import_module(f"{__name__}.{group}").COMMANDS for group in _GROUPS]
    commands = {command.name: command for group in groups for command in group}
    return commands | {command.name: command for command in own if command.name not in commands.keys() - _REPLACEABLE}


def is_command(line: str) -> bool:
    """`/usr/bin/x is broken` is a prompt."""
    return bool(_LINE.fullmatch(line.strip()))


def find_command(line: str, commands: Mapping[str, Command]) -> tuple[Command, str]:
    """The command that `line` names, and what follows the name."""
    name, *rest = line.strip().removeprefix("/").split(maxsplit=1) or ["help"]
    if command := commands.get(name) or commands.get(name.lower()) or commands.get(_ALIASES.get(name.lower(), "")):
        return command, "".join(rest)
    hint = did_you_mean(f"/{name}", (f"/{known}" for known in commands))
    raise UsageError(f"There is no /{name}.{hint or ' /help lists the commands.'}")
