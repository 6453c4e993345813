"""What an agent can ask of the person in front of it. A front end answers by implementing `User`."""

from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(frozen=True)
class Approval:
    """A call that may run only if the user agrees."""

    call_id: str
    tool: str
    args: dict[str, Any]
    subject: str
    """The whole command, or the path or address."""
    reason: str
    """Why this call asks."""
    diff: str | None = None
    always: list[str] = field(default_factory=list[str])
    """The rules that "always" would store. With none, it is not offered."""
    agent: str = ""


@dataclass(frozen=True)
class Decision:
    allow: bool
    always: bool = False
    feedback: str = ""
    """With a refusal, what the user wants instead."""


@dataclass(frozen=True)
class PlanDecision:
    approve: bool
    plan: str
    """The plan, as the user may have edited it."""
    feedback: str = ""


class User(Protocol):
    """Calls may come from several subagents at once; the front end shows one at a time."""

    async def approve(self, approval: Approval) -> Decision: ...

    async def review_plan(self, plan: str) -> PlanDecision: ...

    async def choose(self, question: str, options: list[str], *, free_text: bool = False) -> str | None:
        """One of `options`, the user's own words if `free_text`, or `None` if they decline."""
        ...
