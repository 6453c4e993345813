"""An OpenAI client that sends the history as it is.

The SDK walks every message against its type hints at each request, and changes nothing in what pydantic-ai gives it.
In a long conversation that walk is the largest cost of a step. What goes in `extra_body` is not walked.
"""

from functools import cached_property
from types import SimpleNamespace
from typing import Any

from openai import AsyncOpenAI


class DirectOpenAI(AsyncOpenAI):
    @cached_property
    def chat(self) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        return SimpleNamespace(completions=_Direct(super().chat.completions, "messages"))

    @cached_property
    def responses(self) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        return _Direct(super().responses, "input")


class _Direct:
    def __init__(self, resource: Any, history: str) -> None:
        self._resource, self._history = resource, history

    def __getattr__(self, name: str) -> Any:
        return getattr(self._resource, name)

    async def create(self, *, extra_body: Any = None, **fields: Any) -> Any:
        bulk = {name: fields[name] for name in (self._history, "tools") if isinstance(fields.get(name), list)}
        return await self._resource.create(**fields | dict.fromkeys(bulk, ()), extra_body=bulk | (extra_body or {}))
