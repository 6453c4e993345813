"""Calling tools through a plain agent, with no server in between."""

from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from deepcli.deps import DeepAgentDeps
from deepcli.features.files import Files

_FILES = Agent(deps_type=DeepAgentDeps, capabilities=[Files(image_support=True)])


async def calls(deps, *wanted, agent=_FILES):
    """The results of one reply that holds each `(tool, args)`. A failure's text starts with `FAILED`."""
    replies = iter([[ToolCallPart(tool, args) for tool, args in wanted], [TextPart("done")]])

    async def reply(messages, info):
        return ModelResponse(next(replies))

    run = await agent.run("Go.", deps=deps, model=FunctionModel(reply))
    parts = [part for message in run.all_messages() for part in message.parts if isinstance(part, ToolReturnPart)]
    return [f"FAILED {part.content}" if part.outcome == "failed" else part.content for part in parts]


async def call(deps, tool, **args):
    return (await calls(deps, (tool, args)))[0]
