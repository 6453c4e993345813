"""A model that plays several agents at once, in this process."""

import inspect
import json
from collections import defaultdict
from dataclasses import dataclass

import pytest
from pydantic_ai import ModelResponse, RequestUsage, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from deepcli.agent import create_deep_agent
from deepcli.deps import DeepAgentDeps
from deepcli.testing import Reply


@dataclass
class Seen:
    """One request, as its agent's model saw it."""

    text: str
    last: str
    tools: set
    results: list


class Cast:
    """Each agent is known by the first words that it was given, and has a script of its own.

    A line is a `Reply`, text, an exception, or a function of the `Seen` that gives one. After its last, it says "end".
    """

    def __init__(self):
        self.seen, self.events = defaultdict(list), []
        self.deps = DeepAgentDeps(listeners=[self.events.append])
        self.model = FunctionModel(self._reply, stream_function=self._stream, model_name="cast")

    async def play(self, scripts, **options):
        self.scripts = {prompt: list(lines) for prompt, lines in scripts.items()}
        self.agent = create_deep_agent(self.model, **options)
        return await self.agent.run("Go", deps=self.deps)

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def lead(self):
        """The main agent's last request."""
        return self.seen["Go"][-1]

    async def _next(self, messages, info):
        parts = [part for message in messages for part in message.parts]
        who = next(part.content for part in parts if part.part_kind == "user-prompt")
        replies = [n for n, message in enumerate(messages) if isinstance(message, ModelResponse)]
        seen = Seen(
            text=f"{info.instructions}{_words(messages)}",
            last=_words(messages[replies[-1] + 1 if replies else 0 :]),
            tools={tool.name for tool in info.function_tools},
            results=[str(part.content) for part in parts if part.part_kind == "tool-return"],
        )
        self.seen[who].append(seen)
        line = self.scripts[who].pop(0) if self.scripts.get(who) else "end"
        line = line(seen) if callable(line) else line
        line = await line if inspect.isawaitable(line) else line
        if isinstance(line, Exception):
            raise line
        return line if isinstance(line, Reply) else Reply(line)

    async def _reply(self, messages, info):
        reply = await self._next(messages, info)
        parts = [ToolCallPart(name, args) for name, args in reply.calls] or [TextPart(reply.text)]
        return ModelResponse(parts, usage=RequestUsage(input_tokens=100))

    async def _stream(self, messages, info):
        reply = await self._next(messages, info)
        yield {n: DeltaToolCall(name, json.dumps(args)) for n, (name, args) in enumerate(reply.calls)} or reply.text


def _words(messages):
    contents = [getattr(part, "content", "") for message in messages for part in message.parts]
    items = [item for content in contents for item in (content if isinstance(content, list) else [content])]
    return "\n".join(str(getattr(item, "content", item)) for item in items)


@pytest.fixture
def cast():
    return Cast()
