"""Tools that load on demand, without breaking the provider's cache.

Anthropic and OpenAI's Responses API can add a tool in mid-conversation. Elsewhere it would join the tool list, which
starts the cached prefix. There, its schema is told in a message and the model calls it through one fixed `use_tool`.
"""

import json
from dataclasses import dataclass, field, replace
from typing import Any, cast

from pydantic_ai import ModelMessage, ModelResponse, RunContext, TextContent, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import Model, ModelRequestContext, ModelRequestParameters

from deepcli.deps import DeepAgentDeps
from deepcli.features.outgoing import Outgoing

Context = RunContext[DeepAgentDeps]
_USE_TOOL = ToolDefinition(
    name="use_tool",
    description="Call a tool that you have loaded.",
    parameters_json_schema={
        "type": "object",
        "properties": {"name": {"type": "string"}, "arguments": {"type": "string", "description": "A JSON object"}},
        "required": ["name", "arguments"],
    },
    strict=False,
)


@dataclass
class _Told:
    names: set[str] = field(default_factory=set[str])
    opening: ModelMessage | None = None
    """The history's first message then. A summary replaces it, and drops what was told."""


@dataclass
class LateTools(AbstractCapability[DeepAgentDeps]):
    def get_wrapper_model(self, model: Model) -> Model | None:
        return Outgoing(model, _with_fixed_tools) if _needs_relay(model) else None

    async def before_model_request(self, ctx: Context, request_context: ModelRequestContext) -> ModelRequestContext:
        parameters, told = request_context.model_request_parameters, ctx.deps.own.get(_Told)
        if not (parameters.revealed_tool_names and _needs_relay(request_context.model)):
            return request_context
        if told.opening != ctx.messages[0]:
            told.names, told.opening = set(), ctx.messages[0]
        untold = parameters.revealed_tool_names - told.names
        if tools := [tool for tool in parameters.function_tools if tool.defer_loading and tool.name in untold]:
            lines = [f"{tool.name}: {tool.description} {json.dumps(tool.parameters_json_schema)}" for tool in tools]
            ctx.enqueue(TextContent("\n".join(["Call these through use_tool:", *lines])))
            told.names |= untold
        return request_context

    async def after_model_request(
        self, ctx: Context, *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        """From here on it is a call of the tool itself, for hooks, permissions and the log alike."""
        for call in response.tool_calls:
            if call.tool_name == _USE_TOOL.name and isinstance(name := call.args_as_dict().get("name"), str):
                arguments = call.args_as_dict().get("arguments") or {}
                if name in request_context.model_request_parameters.tool_defs and isinstance(arguments, str | dict):
                    call.tool_name, call.args = name, cast("str | dict[str, Any]", arguments)
        return response


def _needs_relay(model: Model) -> bool:
    native = model.tool_addition_mode or model.tool_deferral_mode
    return not native and model.system not in ("test", "function")


def _with_fixed_tools(parameters: ModelRequestParameters) -> ModelRequestParameters:
    fixed = [tool for tool in parameters.function_tools if not tool.defer_loading]
    if len(fixed) == len(parameters.function_tools) and not parameters.deferred_capabilities:
        return parameters
    return replace(parameters, function_tools=[*fixed, _USE_TOOL], tool_visibility=None, revealed_tool_names=set())
