"""Models that do not redo, at every step, work whose result cannot have changed."""

from dataclasses import replace
from functools import cache
from typing import Any

from pydantic_ai import ToolDefinition
from pydantic_ai.models import Model, ModelRequestParameters


@cache
def remembering(kind: type[Model]) -> Any:
    """A subclass of `kind` that adapts the tools' schemas to its provider once."""

    class Remembering(kind):
        _adapted: tuple[list[ToolDefinition], list[ToolDefinition]] = ([], [])

        def customize_request_parameters(
            self, model_request_parameters: ModelRequestParameters
        ) -> ModelRequestParameters:
            given, adapted = self._adapted
            if model_request_parameters.function_tools != given:
                customized = super().customize_request_parameters(model_request_parameters)
                self._adapted = model_request_parameters.function_tools, customized.function_tools
                return customized
            others = super().customize_request_parameters(replace(model_request_parameters, function_tools=[]))
            return replace(others, function_tools=list(adapted))

    return Remembering
