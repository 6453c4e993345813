"""All that a running agent tells the outside. Front ends draw these, and `stream-json` prints them.

Text in an event is as the model or the tool gave it: whoever prints it passes it through `text.plain` first.
"""

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

Mode = Literal["plan", "ask", "edit", "auto"]


@dataclass
class Todo:
    content: str
    status: Literal["pending", "in_progress", "completed"]
    active_form: str


@dataclass
class Event:
    agent: str = field(default="", kw_only=True)
    """Empty for the main agent; `explore#1`, or `general-purpose#1/explore#2`, for a subagent."""

    def to_json(self) -> dict[str, Any]:
        """The fields, under a `type` that is the class's name in snake case."""
        return {"type": re.sub(r"(?<=.)(?=[A-Z])", "_", type(self).__name__).lower(), **asdict(self)}


Listener = Callable[[Event], None]


@dataclass
class TurnStarted(Event):
    prompt: str


@dataclass
class Steered(Event):
    """What the user typed during the turn has reached the model."""

    text: str


@dataclass
class TextDelta(Event):
    text: str


@dataclass
class ThinkingDelta(Event):
    text: str


@dataclass
class CallDelta(Event):
    """The model has written more of a tool call. `tool` is set where the call begins."""

    tool: str
    characters: int


@dataclass
class ReplyEnded(Event):
    """The model's reply is whole: no more deltas belong to it."""


@dataclass
class Retrying(Event):
    """The request failed and is sent again in `seconds`. Deltas since the last `ReplyEnded` are void."""

    reason: str
    seconds: float
    attempt: int
    attempts: int


@dataclass
class ToolStarted(Event):
    call_id: str
    tool: str
    subject: str
    """The main argument: a path, a pattern, a command."""
    args: dict[str, Any]


@dataclass
class ToolOutput(Event):
    """More output of a command that is still running. A flood is thinned out."""

    call_id: str
    text: str


@dataclass
class FileEdited(Event):
    call_id: str
    path: str
    diff: str
    """Unified hunks, without the file header."""
    added: int
    removed: int


@dataclass
class ToolEnded(Event):
    call_id: str
    tool: str
    result: str
    ok: bool


@dataclass
class FilesChanged(Event):
    """What one call changed, by tool or by shell, relative to the project."""

    call_id: str
    paths: list[str]
    added: int = 0
    removed: int = 0


@dataclass
class Denied(Event):
    """A call was refused. `flag` is set when that was only because no one could be asked, and would allow it."""

    tool: str
    subject: str
    reason: str
    flag: str | None = None


@dataclass
class TodosChanged(Event):
    todos: list[Todo]


@dataclass
class ModeChanged(Event):
    mode: Mode


@dataclass
class SubagentStarted(Event):
    """`agent` is the new subagent."""

    description: str


@dataclass
class SubagentEnded(Event):
    ok: bool


@dataclass
class Spent(Event):
    """A request was paid for. The cost is that of the whole ledger so far, and `None` if a price is unknown."""

    total_microcents: int | None


@dataclass
class ContextUsed(Event):
    tokens: int
    window: int


@dataclass
class Compacted(Event):
    method: Literal["masked", "summarised", "trimmed"]
    tokens_before: int
    tokens_after: int


@dataclass
class Checked(Event):
    """The project's check ran."""

    command: str
    exit_code: int | None


@dataclass
class Notice(Event):
    text: str
    level: Literal["info", "warning"] = "info"


@dataclass
class Result(Event):
    """The last event of every turn, however it ended. Totals are the turn's, with subagents and summaries."""

    session_id: str | None = None
    result: str = ""
    """The final answer or, with `is_error`, what went wrong."""
    structured_output: Any = None
    is_error: bool = False
    exit_code: int = 0
    num_turns: int = 0
    usage: dict[str, int] = field(default_factory=dict[str, int])
    cost_microcents: int | None = 0
    total_cost_usd: float | None = 0.0
    files_changed: list[str] = field(default_factory=list[str])
    lines_added: int = 0
    lines_removed: int = 0
    permission_denials: list[Denied] = field(default_factory=list[Denied])
    last_check: Checked | None = None
    duration_ms: int = 0
