"""What a hook is, what it is told and what it can answer."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from deepcli.errors import UsageError
from deepcli.extension_files.claude_names import spellings
from deepcli.features.permissions.rules import parse_rule
from deepcli.text import did_you_mean

Advice = Literal["allow", "ask"] | None

_LIST_OF_NAMES = re.compile(r"[\w\s,|-]+")


class HookEvent(StrEnum):
    """When a hook runs. The values are Claude Code's names."""

    SESSION_START = "SessionStart"
    USER_PROMPT_SUBMIT = "UserPromptSubmit"
    PRE_TOOL_USE = "PreToolUse"
    PERMISSION_REQUEST = "PermissionRequest"
    NOTIFICATION = "Notification"
    POST_TOOL_USE = "PostToolUse"
    POST_TOOL_USE_FAILURE = "PostToolUseFailure"
    SUBAGENT_START = "SubagentStart"
    SUBAGENT_STOP = "SubagentStop"
    STOP = "Stop"
    PRE_COMPACT = "PreCompact"
    POST_COMPACT = "PostCompact"
    SESSION_END = "SessionEnd"


@dataclass(frozen=True)
class HookInput:
    """What a hook's handler is told."""

    event: HookEvent
    payload: dict[str, Any]
    """All of it, as a command gets it on standard input."""

    @property
    def tool_name(self) -> str:
        return self.payload.get("tool_name", "")

    @property
    def tool_input(self) -> dict[str, Any]:
        return self.payload.get("tool_input", {})


@dataclass
class HookResult:
    """What a hook's handler answers. The default has no effect."""

    allow: bool = True
    """False blocks the call, the prompt or the end of the turn, for `reason`. True only means no objection."""
    reason: str = ""
    permission: Advice = None
    """Skip the question about this call, or insist on one. A deny rule still wins."""
    modified_args: dict[str, Any] | None = None
    modified_result: str | None = None
    context: str = ""
    """For the model."""
    message: str = ""
    """For the user."""
    halt: bool = False
    """End the turn at once, for `reason`."""


Handler = Callable[[HookInput], HookResult | Awaitable[HookResult | None] | None]


@dataclass(frozen=True)
class Hook:
    """A shell `command` or a Python `handler` that runs at `event`."""

    event: HookEvent
    command: str | None = None
    handler: Handler | None = None
    matcher: str | None = None
    """Names with `|` between them, or a regular expression."""
    timeout: float = 60
    background: bool = False
    """Nothing waits for it, so it decides nothing."""
    condition: str | None = field(default=None, kw_only=True)
    """A permission rule, such as `execute(git push)`. The hook runs only for the calls that it covers."""
    claude_names: bool = field(default=False, kw_only=True)
    """It sees Claude Code's tool and argument names."""

    def __post_init__(self) -> None:
        events = [event.value for event in HookEvent]
        if self.event not in events:
            raise UsageError(f"deep has no hook event {self.event}.{did_you_mean(self.event, events)}")
        if (self.command is None) == (self.handler is None):
            raise UsageError("A hook needs a command or a handler, and not both.")
        if self.condition:
            parse_rule(self.condition)
        try:
            self.matches("")
        except re.error as error:
            raise UsageError(f"The hook's matcher {self.matcher} is not a regular expression: {error}.") from error

    @property
    def label(self) -> str:
        return f"{self.event} hook `{self.command or getattr(self.handler, '__name__', self.handler)}`"

    def matches(self, subject: str) -> bool:
        if not self.matcher or self.matcher == "*":
            return True
        claude = spellings(subject)
        if _LIST_OF_NAMES.fullmatch(self.matcher):
            listed = {name.strip().lower() for name in re.split("[|,]", self.matcher)}
            return any(name.lower() in listed for name in (subject, *claude))
        return any(re.search(self.matcher, name) for name in (claude if self.claude_names else [subject]))
