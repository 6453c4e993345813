"""Nudges a model that goes round in circles, and stops one that keeps at it."""

import json
from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolReturnPart
from pydantic_ai.models import ModelRequestContext

from deepcli.deps import DeepAgentDeps
from deepcli.errors import Stopped
from deepcli.events import Notice
from deepcli.features.nudge import nudge
from deepcli.features.tokens import text_of

NUDGE_AT, STOP_AT = 4, 14
"""A step that only repeats recent calls scores 2 if the results are the same too, and otherwise 1."""
_LONGEST_CYCLE, _REMEMBERED_STEPS = 4, 20


class _Attempt(NamedTuple):
    tool: str
    arguments: int
    result: int
    failed: bool


@dataclass
class _Trail:
    steps: deque[set[_Attempt]] = field(default_factory=lambda: deque[set[_Attempt]](maxlen=_REMEMBERED_STEPS))
    streak: int = 0
    nudged: bool = False
    scored: bool = True
    """The last reply has been counted, or belongs to an earlier run. A retried request must not count it again."""

    def score(self, step: set[_Attempt]) -> int:
        """Add a step. Anything new in it ends the streak, but a call that fails as before counts in any company."""
        recent = {attempt for earlier in list(self.steps)[-_LONGEST_CYCLE:] for attempt in earlier}
        if step <= recent or self.steps.count(step) >= 2:  # a longer cycle may be a second look, but not a third
            self.streak += 2
        elif {attempt[:2] for attempt in step} <= {attempt[:2] for attempt in recent}:
            self.streak += 1
        else:
            self.streak = 0
        # A failing test between edits is work in progress, so commands count only by the streak.
        failures = {attempt for attempt in step if attempt.failed and attempt.tool != "execute"}
        repeats = Counter(attempt for earlier in self.steps for attempt in earlier & failures)
        self.steps.append(step)
        return max(self.streak, 2 * max(repeats.values(), default=0))


class LoopGuard(AbstractCapability[DeepAgentDeps]):
    """Nudges a model that repeats itself, and stops one that keeps at it.

    The third identical call gets a nudge and the eighth a stop, or the fifth and fifteenth if results differ.
    """

    async def before_run(self, ctx: RunContext[DeepAgentDeps]) -> None:
        ctx.deps.own.put(_Trail())

    async def before_model_request(
        self, ctx: RunContext[DeepAgentDeps], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        trail = ctx.deps.own.get(_Trail)
        if trail.scored or not (step := _last_step(request_context.messages)):
            return request_context
        score, trail.scored = trail.score(step), True
        tools = ", ".join(sorted({attempt.tool for attempt in step}))
        if score >= STOP_AT:
            way_on = "Send a message" if ctx.deps.user else "Go on with --continue and a prompt"
            raise Stopped(
                f"The model was stopped in a loop: it kept repeating the same call to {tools}. "
                f"The work so far is kept. {way_on} that says what to try instead.",
                "loop",
            )
        if score >= NUDGE_AT and not trail.nudged:
            ctx.deps.emit(Notice(f"The model keeps repeating a call to {tools}, and was told to try another way."))
            nudge(
                ctx,
                "You are repeating the same call without progress, and will be stopped if this loop goes on. "
                "Read its result again and try a different approach, or tell the user what blocks you.",
            )
        trail.nudged = score >= NUDGE_AT
        return request_context

    async def after_model_request(
        self, ctx: RunContext[DeepAgentDeps], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        ctx.deps.own.get(_Trail).scored = False
        return response


def _last_step(messages: list[ModelMessage]) -> set[_Attempt]:
    """The last reply's calls with their results. They are read from the history, so that invalid calls count too."""
    results: dict[str, ToolReturnPart] = {}
    for message in reversed(messages):
        if isinstance(message, ModelResponse):
            return {
                _Attempt(
                    call.tool_name,
                    hash(json.dumps(call.args_as_dict(), sort_keys=True, default=str)),
                    hash(text_of(result)),
                    result.outcome != "success",
                )
                for call in message.tool_calls
                if (result := results.get(call.tool_call_id))
            }
        results |= {part.tool_call_id: part for part in message.parts if isinstance(part, ToolReturnPart)}
    return set()
