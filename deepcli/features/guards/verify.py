"""Proof of done: reports each run of the project's check, and sends back a model that edited code and ran none."""

import re
from dataclasses import dataclass
from typing import Any

from pydantic_ai import AgentRunResult, RunContext, ToolDefinition
from pydantic_ai.capabilities import (
    AbstractCapability,
    AgentNode,
    NodeResult,
    ValidatedToolArgs,
    WrapRunHandler,
    WrapToolExecuteHandler,
)
from pydantic_ai.messages import ToolCallPart
from pydantic_graph import End

from deepcli.deps import DeepAgentDeps
from deepcli.events import Checked, Event, FilesChanged, Notice
from deepcli.features.guards.checks import detect_check, find_check
from deepcli.features.listening import changed_paths, listening
from deepcli.features.nudge import nudge
from deepcli.features.permissions import Policy

_NOT_CODE = re.compile(r"(?i)(?<!requirements)(?<!cmakelists)\.(md|rst|adoc|txt|log|png|jpe?g|gif|pdf)$")
_BAD_END = re.compile(r"\[(?:exit code (-?\d+)|Timed out [^\n]*)\]$")


@dataclass
class _Proof:
    """Of the turn, with its subagents."""

    unchecked_edits: bool = False
    last_check_call: str = ""
    sent_back: bool = False

    def hear(self, event: Event) -> None:
        if isinstance(event, FilesChanged) and event.call_id == self.last_check_call:
            return  # what the check itself wrote
        self.unchecked_edits |= any(not _NOT_CODE.search(path) for path in changed_paths(event))


@dataclass
class Verify(AbstractCapability[DeepAgentDeps]):
    """Reports each run of the project's check, and sends a model back once if it edited code and ran none."""

    command: str | None = None
    """The project's check. By default it is detected, and with `""` no one is sent back."""

    async def wrap_run(self, ctx: RunContext[DeepAgentDeps], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        if ctx.deps.agent:
            return await handler()
        ctx.deps.shared.put(proof := _Proof())
        with listening(ctx.deps, proof.hear):
            return await handler()

    async def wrap_tool_execute(
        self,
        ctx: RunContext[DeepAgentDeps],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: ValidatedToolArgs,
        handler: WrapToolExecuteHandler,
    ) -> Any:
        waits_for_command = call.tool_name == "execute" and not args.get("background")
        if not waits_for_command or not (run := find_check(args["command"], self.command)):
            return await handler(args)
        result = await handler(args)
        proof = ctx.deps.shared.get(_Proof)
        proof.unchecked_edits, proof.last_check_call = False, call.tool_call_id
        ctx.deps.emit(Checked(args["command"], _exit_code(str(result)) if run.decides_exit_code else None))
        return result

    async def after_node_run(
        self, ctx: RunContext[DeepAgentDeps], *, node: "AgentNode[DeepAgentDeps]", result: "NodeResult[DeepAgentDeps]"
    ) -> "NodeResult[DeepAgentDeps]":
        proof = ctx.deps.shared.get(_Proof)
        finishing = isinstance(result, End) and not ctx.pending_messages  # with news waiting, the run goes on
        if finishing and not ctx.deps.agent and proof.unchecked_edits:
            if proof.sent_back:
                ctx.deps.emit(Notice("No check ran after the last edit.", "warning"))
            elif check := self._check_to_ask_for(ctx.deps):
                proof.sent_back = True
                ctx.deps.emit(Notice(f"No check ran after the last edit, so the model was asked to run {check}."))
                nudge(
                    ctx,
                    f"You changed code and have run no check since. Run `{check}` and fix what you broke, or say why "
                    "it does not apply. Then give your final answer again, in full.",
                )
        return result

    def _check_to_ask_for(self, deps: DeepAgentDeps) -> str | None:
        """One that would run unasked, or that the user both configured and is there to approve."""
        check = detect_check(deps.backend) if self.command is None else self.command
        if not check or not deps.backend.shell:
            return None
        policy = deps.shared.find(Policy)
        return check if not policy or policy.would_run(check) or (self.command and deps.user) else None


def _exit_code(output: str) -> int | None:
    """From the last line of `execute`'s result. A command that timed out has none."""
    if end := _BAD_END.search(output[-200:]):
        return int(end[1]) if end[1] else None
    return 0
