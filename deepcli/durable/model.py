"""Replay for an agent that `run_agent` does not drive itself."""

import json
from collections.abc import AsyncGenerator, Generator
from contextlib import asynccontextmanager, closing, contextmanager
from dataclasses import dataclass
from typing import Any

from pydantic_ai import ModelMessage, ModelMessagesTypeAdapter, ModelResponse, ModelSettings, RunContext
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel

from deepcli.durable.records import conversation, digest
from deepcli.durable.replay import inside_tool
from deepcli.log import Conversation, Log

_WHAT_IS_SAID = ("part_kind", "content", "tool_name", "args")


@dataclass
class _Turn:
    reply: ModelResponse | None = None


class DurableChatModel(WrapperModel):
    """A model that answers from the log each request that it has finished before.

    Called from a tool of a durable run, it uses that run's log. On its own, it uses the log of `run_id`. As the
    model of `run_agent`, whose replay covers it already, it only passes requests on.
    """

    def __init__(self, inner: Model | str, *, run_id: str | None = None) -> None:
        super().__init__(inner)
        self.run_id = run_id

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        async with self._turn(messages, model_request_parameters) as turn:
            turn.reply = turn.reply or await super().request(messages, model_settings, model_request_parameters)
            return turn.reply

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        parameters = model_request_parameters
        async with self._turn(messages, parameters) as turn:
            if turn.reply:
                yield CompletedStreamedResponse(turn.reply, model_request_parameters=parameters, replay_events=True)
                return
            async with super().request_stream(messages, model_settings, parameters, run_context) as stream:
                yield stream
            turn.reply = stream.get()

    @asynccontextmanager
    async def _turn(self, messages: list[ModelMessage], parameters: ModelRequestParameters) -> AsyncGenerator[_Turn]:
        """It holds the stored reply, if there is one. A whole reply that the body puts there is stored."""
        attempt = inside_tool.get()
        if not (attempt or self.run_id):
            yield _Turn()
            return
        kind = f"reply:{self._fingerprint(messages, parameters)}"
        if attempt:  # A tool may well want several replies to one request.
            attempt.asked[kind] += 1
            kind += f":{attempt.asked[kind]}"
        with self._log() as log:
            if stored := log.entries(kind):
                (reply,) = ModelMessagesTypeAdapter.validate_json(stored[0].json)
                assert isinstance(reply, ModelResponse)
                yield _Turn(reply)
                return
            yield (turn := _Turn())
            if turn.reply and turn.reply.state == "complete" and any(part.has_content() for part in turn.reply.parts):
                log.append(kind, ModelMessagesTypeAdapter.dump_json([turn.reply]))
        if attempt:
            await attempt.save()

    @contextmanager
    def _log(self) -> Generator[Conversation]:
        if attempt := inside_tool.get():
            yield attempt.conversation
        else:
            with closing(Log.of_user()) as log:
                yield conversation(log, f"replies:{self.run_id}")

    def _fingerprint(self, messages: list[ModelMessage], parameters: ModelRequestParameters) -> str:
        """Of what the model is told, without the times and ids that differ between attempts."""
        said = [
            [message.get("instructions"), *([part.get(key) for key in _WHAT_IS_SAID] for part in message["parts"])]
            for message in ModelMessagesTypeAdapter.dump_python(messages, mode="json")
        ]
        tools = [(each.name, each.parameters_json_schema) for each in parameters.tool_defs.values()]
        return digest(json.dumps([self.model_id, said, tools]))
