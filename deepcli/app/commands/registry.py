"""What a slash command is. A command never draws: it returns what the front end should do."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from deepcli.app.session import Session


@dataclass(frozen=True)
class Say:
    markdown: str


@dataclass(frozen=True)
class Send:
    """Start a turn with this prompt."""

    prompt: str


@dataclass(frozen=True)
class Prefill:
    """Say something, and put `text` on the input line."""

    markdown: str
    text: str


@dataclass(frozen=True)
class Open:
    """Open a full-screen view. A front end that has none says `markdown` instead."""

    screen: Literal["rewind", "sessions", "diff", "agents"]
    markdown: str


@dataclass(frozen=True)
class Edit:
    path: Path


@dataclass(frozen=True)
class Copy:
    text: str


@dataclass(frozen=True)
class Exit:
    pass


Outcome = Say | Send | Prefill | Open | Edit | Copy | Exit


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    run: Callable[["Session", str], Awaitable[Outcome]]
    """Takes what was typed after the name. Raises `DeepError` for what the user got wrong."""
    arguments: str = ""
    """As `/help` shows them, such as `[focus]`."""
    during_turn: bool = False
    """Whether it may run while the agent works. Others wait for the turn's end."""
