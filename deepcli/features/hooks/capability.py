"""Where hooks and middleware meet the agent's loop."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from pydantic import ValidationError
from pydantic_ai import Agent, RunContext, ToolCallPart, ToolDefinition, ToolFailed, ToolReturn
from pydantic_ai.capabilities import (
    AbstractCapability,
    AgentNode,
    NodeResult,
    ValidatedToolArgs,
    WrapToolExecuteHandler,
)
from pydantic_ai.models import ModelRequestContext
from pydantic_graph import End

from deepcli.backends import LocalBackend
from deepcli.deps import DeepAgentDeps
from deepcli.effects import effect_of
from deepcli.errors import DeepError
from deepcli.events import Notice
from deepcli.features.hooks.middleware import AgentMiddleware
from deepcli.features.hooks.runner import Call, HookRunner, OwnHooks, halted
from deepcli.features.hooks.types import Hook, HookEvent, HookResult
from deepcli.features.nudge import nudge
from deepcli.features.permissions.refused import Refused

MAX_STOP_BLOCKS = 8
_EXIT_CODE = re.compile(r"\[exit code (-?\d+)\]\Z")

Context = RunContext[DeepAgentDeps]


@dataclass
class _Turn:
    stop_blocks: int = 0
    halt: HookResult | None = None


@dataclass
class Hooks(AbstractCapability[DeepAgentDeps]):
    """Runs hooks and middleware.

    Put it before the permission check, which then sees the arguments as the hooks left them.
    """

    hooks: Sequence[Hook] = ()
    middleware: Sequence[AgentMiddleware] = ()

    async def before_run(self, ctx: Context) -> None:
        ctx.deps.own.put(_Turn())
        if ctx.deps.shared.find(HookRunner) is None:
            folder = Path(ctx.deps.backend.root) if isinstance(ctx.deps.backend, LocalBackend) else Path.cwd()
            runner = HookRunner(() if ctx.deps.agent else self.hooks, folder, folder)
            runner.begin(ctx.deps, "resume" if ctx.messages else "startup")
        if ctx.deps.agent:
            ctx.deps.own.put(OwnHooks(self.hooks))
            _tell(ctx, (await _runner(ctx).fire(ctx.deps, HookEvent.SUBAGENT_START)).context)
            return
        _runner(ctx).hooks, _runner(ctx).transcript.messages = self.hooks, ctx.messages
        await _runner(ctx).started()
        if ctx.prompt is not None:
            parts = [ctx.prompt] if isinstance(ctx.prompt, str) else ctx.prompt
            await _runner(ctx).submit(ctx.deps, next((part for part in parts if isinstance(part, str)), ""))

    async def before_model_request(self, ctx: Context, request_context: ModelRequestContext) -> ModelRequestContext:
        if not ctx.deps.agent:
            _runner(ctx).transcript.messages = ctx.messages  # the run's own list, which grows
            _tell(ctx, *await _runner(ctx).take_context())
        return request_context

    async def after_node_run(
        self, ctx: Context, *, node: "AgentNode[DeepAgentDeps]", result: "NodeResult[DeepAgentDeps]"
    ) -> "NodeResult[DeepAgentDeps]":
        if halt := ctx.deps.own.get(_Turn).halt:
            raise halted(halt)
        # A run that only compacts ends at another node, and is no turn.
        if Agent.is_call_tools_node(node) and isinstance(result, End) and not ctx.pending_messages:
            await self._before_stopping(ctx, result.data.output)
        return result

    async def wrap_tool_execute(
        self,
        ctx: Context,
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: ValidatedToolArgs,
        handler: WrapToolExecuteHandler,
    ) -> Any:
        def described() -> Call:
            return Call(call.tool_name, args, effect_of(tool_def, args))

        async def fire(event: HookEvent, **details: Any) -> HookResult:
            result = await _runner(ctx).fire(ctx.deps, event, described(), tool_use_id=call.tool_call_id, **details)
            if result.halt:
                ctx.deps.own.get(_Turn).halt = result
            return result

        before = await fire(HookEvent.PRE_TOOL_USE)
        if before.halt or not before.allow:
            raise ToolFailed(f"A hook blocked this call. {before.reason}".strip())
        if before.modified_args is not None:
            args = _validated(ctx, call, before.modified_args)
        key = ctx.deps.agent, call.tool_call_id
        _runner(ctx).calls[key] = replace(described(), advice=before.permission)
        try:
            output = await self._through_middleware(ctx, call, args, handler)
        except (DeepError, Refused):
            raise
        except Exception as error:
            after = await fire(HookEvent.POST_TOOL_USE_FAILURE, error=str(error), is_interrupt=False)
            if remarks := _remarks(before, after):
                raise ToolFailed(f"{error}\n\n{remarks}") from error
            raise
        finally:
            _runner(ctx).calls.pop(key, None)
        returned = cast(ToolReturn[Any], output) if isinstance(output, ToolReturn) else ToolReturn[Any](output)
        value: Any = returned.return_value
        if call.tool_name == "execute" and (failed := _EXIT_CODE.search(str(value))):
            after = await fire(
                HookEvent.POST_TOOL_USE_FAILURE, error=f"Exit code {failed[1]}\n{value}", is_interrupt=False
            )
        else:
            after = await fire(HookEvent.POST_TOOL_USE, tool_response=value)
        value = value if after.modified_result is None else after.modified_result
        if remarks := _remarks(before, after):
            value = f"{value}\n\n{remarks}" if isinstance(value, str) else [value, remarks]
        return replace(returned, return_value=value) if returned is output else value

    async def _through_middleware(
        self, ctx: Context, call: ToolCallPart, args: ValidatedToolArgs, handler: WrapToolExecuteHandler
    ) -> Any:
        for layer in self.middleware:
            changed = await layer.before_tool_call(call.tool_name, args, ctx.deps, ctx)
            args = args if changed is None else changed
        try:
            result = await handler(args)
        except Exception as error:
            for layer in reversed(self.middleware):
                if other := await layer.on_tool_error(call.tool_name, args, error, ctx.deps, ctx):
                    raise other from error
            raise
        for layer in reversed(self.middleware):
            result = await layer.after_tool_call(call.tool_name, args, result, ctx.deps, ctx)
        return result

    async def _before_stopping(self, ctx: Context, answer: Any) -> None:
        turn = ctx.deps.own.get(_Turn)
        event = HookEvent.SUBAGENT_STOP if ctx.deps.agent else HookEvent.STOP
        result = await _runner(ctx).fire(
            ctx.deps, event, stop_hook_active=turn.stop_blocks > 0, last_assistant_message=str(answer)
        )
        if result.halt or (result.allow and not result.context):
            return
        if turn.stop_blocks == MAX_STOP_BLOCKS:
            ctx.deps.emit(
                Notice(f"A {event} hook blocked {MAX_STOP_BLOCKS} times, so the turn ends anyway.", "warning")
            )
            return
        turn.stop_blocks += 1
        _tell(ctx, f"{result.reason}\n{result.context}".strip() or "The work is not finished. Go on.")


def _runner(ctx: Context) -> HookRunner:
    return ctx.deps.shared.get(HookRunner)


def _tell(ctx: Context, *texts: str) -> None:
    if said := _from_hook(*texts):
        nudge(ctx, said)


def _remarks(before: HookResult, after: HookResult) -> str:
    return _from_hook(before.context, "" if after.allow else after.reason, after.context)


def _from_hook(*texts: str) -> str:
    return "\n".join(f"From the user's hook: {text}" for text in texts if text)


def _validated(ctx: Context, call: ToolCallPart, args: dict[str, Any]) -> ValidatedToolArgs:
    assert ctx.tool_manager and ctx.tool_manager.tools
    try:
        return ctx.tool_manager.tools[call.tool_name].args_validator.validate_python(args)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise ToolFailed(f"A hook rewrote the arguments wrongly. {where}: {problem['msg']}") from error
