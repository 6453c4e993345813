"""An HTTP client that hands a long streamed reply on in a few large deltas instead of thousands of small ones.

Each delta costs about 0.3 ms of CPU on its way through the SDK and pydantic-ai, several times what drawing it costs,
and the screen shows only ten frames a second. A short reply, as most steps are, passes untouched.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import groupby
from typing import Any

import httpx2
from pydantic_ai.models import create_async_httpx2_client

_UNTOUCHED_CHUNKS = 100
_NAP_SECONDS = 0.04
_READ_HAD_TO_WAIT = 0.0005


def batching_client() -> httpx2.AsyncClient:
    """pydantic-ai's default client, with the batching added."""

    async def batch(response: httpx2.Response) -> None:
        is_events = response.headers.get("content-type", "").startswith("text/event-stream")
        if is_events and "content-encoding" not in response.headers:
            assert isinstance(response.stream, httpx2.AsyncByteStream)
            response.stream = _Batches(response.stream)

    client = create_async_httpx2_client()
    client.event_hooks["response"].append(batch)
    return client


class _Batches(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream
        self._chunks: list[bytes] = []
        self._arrived = asyncio.Event()
        self._reading: asyncio.Task[None] | None = None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        source = aiter(self._stream)
        for _ in range(_UNTOUCHED_CHUNKS):
            if (chunk := await anext(source, None)) is None:
                return
            yield chunk
        self._reading = asyncio.create_task(self._read(source))
        while self._chunks or not self._reading.done():
            await self._arrived.wait()
            self._arrived.clear()
            batch, self._chunks = b"".join(self._chunks), []
            yield join_deltas(batch)
        self._reading.result()

    async def aclose(self) -> None:
        if self._reading:
            self._reading.cancel()
            await asyncio.gather(self._reading, return_exceptions=True)
        await self._stream.aclose()

    async def _read(self, source: AsyncIterator[bytes]) -> None:
        """Once it has caught up with the server, it lets the socket fill for a moment."""
        try:
            asked = time.monotonic()
            async for chunk in source:
                self._chunks.append(chunk)
                self._arrived.set()
                if time.monotonic() - asked > _READ_HAD_TO_WAIT:
                    await asyncio.sleep(_NAP_SECONDS)
                asked = time.monotonic()
        finally:
            self._arrived.set()


class _Frame:
    """One server-sent event. If it is a delta of text, `envelope` is all that it says besides the text."""

    def __init__(self, raw: bytes) -> None:
        self.raw, self.text = raw, ""
        self.envelope: object = object()
        self._head, _, data = raw.partition(b"data: ")
        with suppress(ValueError):
            self._event = json.loads(data)
            if slot := _text_slot(self._event):
                self._holder, self._key = slot
                self.text, self._holder[self._key] = self._holder[self._key], ""
                self.envelope = self._head, self._event | {"sequence_number": 0, "obfuscation": ""}

    def saying(self, text: str) -> bytes:
        self._holder[self._key] = text
        return self._head + b"data: " + json.dumps(self._event).encode()


def join_deltas(batch: bytes) -> bytes:
    """Neighbouring events that differ only in their text become one. All else stays byte for byte."""
    first, *frames = batch.split(b"\n\n")  # the first and the last may be parts of events
    joined = [first]
    for _, group in groupby(map(_Frame, frames[:-1]), lambda frame: frame.envelope):
        run = list(group)
        joined.append(run[0].saying("".join(frame.text for frame in run)) if run[1:] else run[0].raw)
    return b"\n\n".join(joined + frames[-1:])


def _text_slot(event: Any) -> tuple[dict[str, Any], str] | None:
    """Where the text is in a delta of Chat Completions, Responses or Messages."""
    match event:
        case {"choices": [{"delta": {"content": str(), **others}}]} if others.keys() <= {"role"}:
            return event["choices"][0]["delta"], "content"
        case {"type": "response.output_text.delta", "delta": str()}:
            return event, "delta"
        case {"delta": {"type": "text_delta", "text": str()}}:
            return event["delta"], "text"
        case _:
            return None
