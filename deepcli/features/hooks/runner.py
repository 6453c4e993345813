"""Runs the hooks of one conversation, and is how other features reach them."""

import asyncio
import inspect
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from deepcli.deps import DeepAgentDeps
from deepcli.effects import Effect
from deepcli.errors import DeepError
from deepcli.events import Mode, Notice
from deepcli.features.checkpoints import recorded
from deepcli.features.hooks.claude import Json, subagent_type
from deepcli.features.hooks.command import run_command
from deepcli.features.hooks.transcript import TranscriptFile
from deepcli.features.hooks.types import Advice, Hook, HookEvent, HookInput, HookResult
from deepcli.features.permissions import Policy
from deepcli.features.recorder import transcript_of
from deepcli.questions import Approval, Decision
from deepcli.text import shorten

MAX_TEXT = 10_000
"""Characters of one hook's reason or context that reach the model."""

_PART_OF_THE_TURN = (HookEvent.PRE_TOOL_USE, HookEvent.POST_TOOL_USE, HookEvent.SUBAGENT_STOP, HookEvent.STOP)
"""A rewind takes back what these hooks change, such as a formatter's edits."""
_MATCHED_FIELD = {
    HookEvent.SESSION_START: "source",
    HookEvent.SESSION_END: "reason",
    HookEvent.NOTIFICATION: "notification_type",
    HookEvent.SUBAGENT_START: "agent_type",
    HookEvent.SUBAGENT_STOP: "agent_type",
    HookEvent.PRE_COMPACT: "trigger",
    HookEvent.POST_COMPACT: "trigger",
}


@dataclass
class Call:
    tool: str
    args: Json
    effect: Effect
    advice: Advice = None
    """What the `PreToolUse` hooks said of it."""


@dataclass
class OwnHooks:
    """A subagent's, which run beside those of the main agent."""

    hooks: Sequence[Hook] = ()


@dataclass
class HookRunner:
    hooks: Sequence[Hook]
    cwd: Path
    project: Path
    mode: Callable[[], Mode] = field(default=lambda: "edit")
    calls: dict[tuple[str, str], Call] = field(default_factory=dict[tuple[str, str], Call])
    """Those that are under way, by agent and id."""
    transcript: TranscriptFile = field(default_factory=TranscriptFile)
    _for_model: list[str] = field(default_factory=list[str])
    _starts: list[asyncio.Task[HookResult]] = field(default_factory=list[asyncio.Task[HookResult]])
    _background: set[asyncio.Task[HookResult]] = field(default_factory=set[asyncio.Task[HookResult]])

    def begin(self, deps: DeepAgentDeps, source: str) -> None:
        """Start the `SessionStart` hooks. Only the next request waits for them."""
        deps.shared.put(self)
        if stored := transcript_of(deps):
            self.transcript.messages = stored.messages
        self._starts.append(asyncio.create_task(self.fire(deps, HookEvent.SESSION_START, source=source)))

    async def started(self) -> None:
        if self._starts:
            await asyncio.wait(self._starts)

    async def submit(self, deps: DeepAgentDeps, prompt: str) -> None:
        """Put the user's words before the `UserPromptSubmit` hooks. Raises `DeepError` if one blocks them."""
        result = await self.fire(deps, HookEvent.USER_PROMPT_SUBMIT, prompt=prompt)
        if result.halt or not result.allow:
            raise DeepError(f"A hook blocked the prompt. {result.reason}".strip())
        self._for_model.append(result.context)

    async def admits(self, deps: DeepAgentDeps, steering: str) -> bool:
        """The same for words that steer a turn, which goes on without them if they are blocked."""
        try:
            await self.submit(deps, steering)
        except DeepError as blocked:
            deps.emit(Notice(str(blocked), "warning"))
            return False
        return True

    async def take_context(self) -> list[str]:
        """What the `SessionStart` and `UserPromptSubmit` hooks have for the model, once."""
        await self.started()
        texts = [*(start.result().context for start in self._starts), *self._for_model]
        self._starts, self._for_model = [], []
        return texts

    async def end(self, deps: DeepAgentDeps, reason: str) -> None:
        try:
            await self.fire(deps, HookEvent.SESSION_END, reason=reason)
            if self._background:
                await asyncio.wait(self._background, timeout=2)
        finally:
            unfinished = [*self._starts, *self._background]
            for task in unfinished:
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)
            self.transcript.close()

    async def fire(self, deps: DeepAgentDeps, event: HookEvent, call: Call | None = None, **details: Any) -> HookResult:
        """Run the matching hooks side by side, and combine their answers so that the most cautious wins."""
        if call:
            details |= {"tool_name": call.tool, "tool_input": {k: v for k, v in call.args.items() if v is not None}}
        if deps.agent:
            details |= {"agent_id": deps.agent, "agent_type": subagent_type(deps.agent)}
        subject = details.get(_MATCHED_FIELD.get(event, "tool_name"))
        known = [*self.hooks, *deps.own.get(OwnHooks).hooks]
        matching = [hook for hook in known if hook.event == event and (subject is None or hook.matches(subject))]
        matching = [hook for hook in matching if not hook.condition or self._covers(hook.condition, call)]
        hooks = {(hook.command, id(hook.handler), hook.claude_names): hook for hook in matching}.values()
        if not hooks:
            return HookResult()
        payload = self._payload(deps, event) | to_jsonable_python(details, bytes_mode="base64", fallback=str)
        for hook in hooks:
            if hook.background:
                task = asyncio.create_task(self._run(hook, payload, deps))
                self._background.add(task)
                task.add_done_callback(self._background.discard)
        awaited = [hook for hook in hooks if not hook.background]
        commands = "; ".join(hook.command for hook in awaited if hook.command and event in _PART_OF_THE_TURN)
        async with recorded(deps, "hook", Effect("command", commands, commands)) if commands else nullcontext():
            return _combine(await asyncio.gather(*(self._run(hook, payload, deps) for hook in awaited)))

    def _covers(self, rule: str, call: Call | None) -> bool:
        """A rule covers the calls that it would deny, so a part of a compound command counts."""
        policy = Policy(self.project, cwd=self.cwd, deny=[rule])
        return call is not None and policy.judge(call.tool, call.effect, call.args).action == "refuse"

    def _payload(self, deps: DeepAgentDeps, event: HookEvent) -> Json:
        session_id = deps.conversation.id if deps.conversation else ""
        return {
            "hook_event_name": event.value,
            "session_id": session_id,
            "transcript_path": self.transcript.update(session_id, str(self.cwd)),
            "cwd": str(self.cwd),
            "permission_mode": self.mode(),
        }

    async def _run(self, hook: Hook, payload: Json, deps: DeepAgentDeps) -> HookResult:
        try:
            async with asyncio.timeout(hook.timeout):
                if hook.handler is None:
                    result = await run_command(hook, payload, self.cwd, self.project)
                else:
                    answer = hook.handler(HookInput(HookEvent(hook.event), payload))
                    result = (await answer if inspect.isawaitable(answer) else answer) or HookResult()
        except TimeoutError:
            result = HookResult(message=f"The {hook.label} was ended after its timeout of {hook.timeout:g} s.")
        except OSError as error:
            if hook.handler:
                raise
            result = HookResult(message=f"The {hook.label} could not start: {error}")
        if result.message:
            deps.emit(Notice(shorten(result.message, MAX_TEXT), "warning"))
        return result


def _combine(results: Sequence[HookResult]) -> HookResult:
    permissions = {result.permission for result in results}
    objections = [result for result in results if result.halt or not result.allow]
    return HookResult(
        allow=all(result.allow for result in results),
        reason="\n".join(shorten(result.reason, MAX_TEXT) for result in objections if result.reason),
        permission="ask" if "ask" in permissions else "allow" if "allow" in permissions else None,
        modified_args=next((r.modified_args for r in reversed(results) if r.modified_args is not None), None),
        modified_result=next((r.modified_result for r in reversed(results) if r.modified_result is not None), None),
        context="\n".join(shorten(result.context, MAX_TEXT) for result in results if result.context),
        halt=any(result.halt for result in results),
    )


def halted(result: HookResult) -> DeepError:
    return DeepError(f"A hook ended the turn. {result.reason}".strip())


async def announce(deps: DeepAgentDeps, event: HookEvent, **details: Any) -> None:
    """Tell the hooks, if there are any, of something that they cannot block."""
    if runner := deps.shared.find(HookRunner):
        await runner.fire(deps, event, **details)
        if event == HookEvent.POST_COMPACT and not deps.agent:
            runner.begin(deps, "compact")


def advice_on(deps: DeepAgentDeps, call_id: str) -> Advice:
    """What the `PreToolUse` hooks ask of the permission check for this call."""
    runner = deps.shared.find(HookRunner)
    call = runner and runner.calls.get((deps.agent, call_id))
    return call.advice if call else None


async def before_asking(deps: DeepAgentDeps, approval: Approval) -> Decision | None:
    """The answer of the `PermissionRequest` hooks. If they have none, the question is the user's."""
    runner = deps.shared.find(HookRunner)
    if runner is None or (call := runner.calls.get((deps.agent, approval.call_id))) is None:
        return None
    result = await runner.fire(deps, HookEvent.PERMISSION_REQUEST, replace(call, args=approval.args))
    if result.halt:
        raise halted(result)
    if not result.allow:
        return Decision(allow=False, feedback=result.reason)
    if result.permission == "allow" and result.modified_args is None:  # other arguments would be another call
        return Decision(allow=True)
    if deps.user:
        message = f"deep needs your permission to use {approval.tool}"
        await runner.fire(deps, HookEvent.NOTIFICATION, notification_type="permission_prompt", message=message)
    return None
