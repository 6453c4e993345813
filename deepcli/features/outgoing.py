"""A last look at a request, after every hook and any compaction."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

from pydantic_ai import ModelMessage, ModelResponse, ModelSettings, RunContext
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel


class Outgoing(WrapperModel):
    """Passes the parameters of each request through `on_sending`."""

    def __init__(self, wrapped: Model, on_sending: Callable[[ModelRequestParameters], ModelRequestParameters]) -> None:
        super().__init__(wrapped)
        self._on_sending = on_sending

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        return await self.wrapped.request(messages, model_settings, self._on_sending(model_request_parameters))

    def request_stream(  # pyright: ignore[reportIncompatibleMethodOverride]
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AbstractAsyncContextManager[StreamedResponse]:
        parameters = self._on_sending(model_request_parameters)
        return self.wrapped.request_stream(messages, model_settings, parameters, run_context)
