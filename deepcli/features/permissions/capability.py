"""The check on the one path that every tool call takes."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NoReturn

from pydantic_ai import ApprovalRequired, RunContext, ToolCallPart, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability, WrapToolExecuteHandler

from deepcli.deps import DeepAgentDeps
from deepcli.effects import Clearance, Effect, clearance, effect_of
from deepcli.events import Denied
from deepcli.features.files import preview
from deepcli.features.hooks import advice_on, before_asking
from deepcli.features.permissions.policy import Policy
from deepcli.features.permissions.readers import is_read_only
from deepcli.features.permissions.refused import Refused
from deepcli.features.permissions.verdict import READ_ONLY, Verdict
from deepcli.questions import Approval, Decision

PermissionHandler = Callable[[str, dict[str, Any], str], Awaitable[bool] | bool]
"""Takes the tool's name, its arguments and the reason for asking."""


@dataclass
class Permissions(AbstractCapability[DeepAgentDeps]):
    """Holds calls to the `Policy` in `deps.shared`. With none there, only these fields restrict anything."""

    interrupt_on: Mapping[str, bool] | None = None
    """The tools whose every call asks."""
    handler: PermissionHandler | None = None
    """Answers in place of `deps.user`."""
    read_only: bool = False
    defer: bool = False
    """With no one to ask, end the run with `DeferredToolRequests`, which must be one of the agent's output types."""

    async def wrap_tool_execute(
        self,
        ctx: RunContext[DeepAgentDeps],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        check = _Check(self, ctx, call, args, effect_of(tool_def, args))
        granted = await check.clear()
        token = clearance.set(granted if check.effect.kind == "command" else Clearance(approved=granted.approved))
        try:
            return await handler(args)
        finally:
            clearance.reset(token)


@dataclass
class _Check:
    options: Permissions
    ctx: RunContext[DeepAgentDeps]
    call: ToolCallPart
    args: dict[str, Any]
    effect: Effect

    @property
    def policy(self) -> Policy | None:
        return self.ctx.deps.shared.find(Policy)

    async def clear(self) -> Clearance:
        if (verdict := self._judge()).action == "run":
            return Clearance(verdict.confinement)
        async with self.policy.asking if self.policy else nullcontext():
            if (verdict := self._judge()).action == "run":
                return Clearance(verdict.confinement)
            approval = self._approval(verdict)
            by_hook = await before_asking(self.ctx.deps, approval)
            decision = by_hook or await self._ask(approval, verdict.flag)
            if not decision.allow:
                self._refuse(f"The user refused. {decision.feedback or 'Do not try it another way.'}")
            if decision.always and self.policy:
                self.policy.allow_always(verdict.always)
        self._judge()  # Plan mode may have begun while the question was open.
        stays_in = by_hook and verdict.confinement == "none" and not self.args.get("unsandboxed")  # No one saw it.
        return Clearance("project" if stays_in else verdict.confinement, approved=True)

    def _judge(self) -> Verdict:
        tool, advice = self.call.tool_name, advice_on(self.ctx.deps, self.call.tool_call_id)
        if self.policy:
            read_only = self.options.read_only
            verdict = self.policy.judge(tool, self.effect, self.args, read_only=read_only, vouched=advice == "allow")
        else:
            verdict = self._without_policy()
        if verdict.action == "refuse":
            self._refuse(verdict.reason)
        if verdict.action == "run" and advice == "ask":
            return Verdict("ask", "A hook asks.", verdict.confinement, flags=("a change to the hook that asks",))
        if verdict.action == "run" and (self.options.interrupt_on or {}).get(tool):
            return Verdict("ask", f"{tool} needs approval.", verdict.confinement, flags=("permission_handler",))
        return verdict

    def _without_policy(self) -> Verdict:
        if not self.options.read_only:
            return Verdict("run", confinement="project")
        if self.effect.kind == "command" and is_read_only(self.effect.subject):
            return Verdict("run", confinement="read_only")
        return READ_ONLY if self.effect.kind in ("write", "command", "external") else Verdict("run")

    def _approval(self, verdict: Verdict) -> Approval:
        deps, id, tool = self.ctx.deps, self.call.tool_call_id, self.call.tool_name
        diff = preview(deps, tool, self.args) if self.effect.kind == "write" else None
        return Approval(id, tool, self.args, self._subject, verdict.reason, diff, [*verdict.always], deps.agent)

    async def _ask(self, approval: Approval, flag: str) -> Decision:
        deps, tool, reason = self.ctx.deps, approval.tool, approval.reason
        if self.ctx.tool_call_approved:
            return Decision(allow=True)
        if self.options.handler:
            answer = self.options.handler(tool, self.args, reason)
            return Decision(allow=await answer if inspect.isawaitable(answer) else answer)
        if deps.user:
            return await deps.user.approve(approval)
        if self.options.defer and not deps.agent:
            raise ApprovalRequired({"reason": reason})
        deps.emit(Denied(tool, self._subject, reason, flag))
        raise Refused(f"Not run: {reason} That needs approval, and no one can be asked. Go on without it, and say so.")

    def _refuse(self, reason: str) -> NoReturn:
        self.ctx.deps.emit(Denied(self.call.tool_name, self._subject, reason))
        raise Refused(f"Not run: {reason}")

    @property
    def _subject(self) -> str:
        return self.effect.subject or self.effect.label
