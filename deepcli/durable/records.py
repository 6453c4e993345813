"""What is on record of a run, and of the memory that it builds on.

A memory is a conversation too. A run branches off its head, and when the run has answered, the head moves there.
"""

import hashlib
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from contextvars import ContextVar
from dataclasses import dataclass

from filelock import AsyncFileLock

from deepcli.durable.mirror import Mirror, Overtaken
from deepcli.errors import DeepError, UsageError
from deepcli.log import Conversation, Log
from deepcli.paths import data_dir

PROJECT = "deepcli.durable"
_held: ContextVar[tuple[str, ...]] = ContextVar("held", default=())


class MemoryConflict(DeepError):
    """Another run has changed the memory since this one read it. Nothing was overwritten."""


@dataclass
class Records:
    run: Conversation
    memory: Conversation | None
    run_mirror: Mirror | None = None
    memory_mirror: Mirror | None = None

    def begin(self, prompt: str) -> None:
        """Put a new run on record, or check that this attempt is at the same one."""
        asked = {"prompt": digest(prompt), "memory": self.memory and self.memory.id}
        remembered = self._remembered()
        if self.run.head is None:
            self.run.head = self.memory.head if self.memory else None
            self.run.append("run", asked | {"after": len(remembered)})
            return
        first = next((entry.data for entry in self.run.entries("run")), None)
        if not first or first | asked != first:
            raise UsageError(
                f"The run id {self.run.id!r} is taken by a run with another prompt or memory_key. Choose a new id."
            )
        if first["after"] != len(remembered) and self.run.id not in remembered:
            raise self._conflict()

    async def remember(self) -> None:
        if self.memory and self.run.id not in self._remembered():
            self.memory.head, self.memory.title = self.run.head, self.run.title
            self.memory.append("remembered", self.run.id)
            try:
                if self.memory_mirror:
                    await self.memory_mirror.push()
            except Overtaken:
                raise self._conflict() from None

    def _remembered(self) -> list[str]:
        return [entry.data for entry in self.memory.path("remembered")] if self.memory else []

    def _conflict(self) -> MemoryConflict:
        return MemoryConflict(
            f"Another run has added to the same memory_key since the run {self.run.id!r} began, and is kept. "
            "To build on it, run the prompt again under a new run_id."
        )


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]


def conversation(log: Log, id: str) -> Conversation:
    return log.find(id) or log.start(PROJECT, id)


@asynccontextmanager
async def in_users_log(run_id: str, memory_id: str | None) -> AsyncGenerator[Records]:
    async with taking_turns(run_id, memory_id):
        with closing(Log.of_user()) as log:
            yield Records(conversation(log, run_id), conversation(log, memory_id) if memory_id else None)


@asynccontextmanager
async def taking_turns(*ids: str | None) -> AsyncGenerator[None]:
    """Wait until no other run on this machine uses one of `ids`. A process that dies lets go of its own."""
    async with AsyncExitStack() as stack:
        for id in filter(None, ids):
            if id in _held.get():
                raise UsageError(f"A run inside a tool cannot share {id!r} with the run that called the tool.")
            await stack.enter_async_context(AsyncFileLock(data_dir("locks") / digest(id), run_in_executor=False))
            stack.callback(_held.reset, _held.set((*_held.get(), id)))
        yield
