"""Python code around every tool call."""

from typing import Any

from pydantic_ai import RunContext

from deepcli.deps import DeepAgentDeps

Context = RunContext[DeepAgentDeps] | None


class AgentMiddleware:
    """Your own code around every tool call. Override what you need.

    It runs inside the hooks and before the permission check, for subagents too.
    """

    async def before_tool_call(
        self, tool_name: str, tool_args: dict[str, Any], deps: DeepAgentDeps, ctx: Context = None
    ) -> dict[str, Any] | None:
        """The arguments to call with. Raise `pydantic_ai.ToolFailed` to refuse the call."""
        return tool_args

    async def after_tool_call(
        self, tool_name: str, tool_args: dict[str, Any], result: Any, deps: DeepAgentDeps, ctx: Context = None
    ) -> Any:
        """The result that the model gets."""
        return result

    async def on_tool_error(
        self, tool_name: str, tool_args: dict[str, Any], error: Exception, deps: DeepAgentDeps, ctx: Context = None
    ) -> Exception | None:
        """Another exception to raise in place of `error`, if any."""
        return None
