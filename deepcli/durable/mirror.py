"""Carries a conversation between machines, as numbered files that are written once and never changed.

SQLite is not safe on a shared disk, and impossible in a bucket. So each attempt works on a private log, which it
fills from these files and copies to them.
"""

import asyncio
import json
import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import anyio

from deepcli.errors import DeepError
from deepcli.log import Conversation

FORMAT = 1


class Overtaken(DeepError):
    """Another process has written the next file first, so the work is now that one's."""


class Shelf(Protocol):
    async def get(self, name: str) -> bytes:
        """Raises `FileNotFoundError`."""
        ...

    async def add(self, name: str, data: bytes) -> None:
        """All of `data` or nothing. Raises `FileExistsError`."""


@dataclass
class Folder:
    path: Path

    async def get(self, name: str) -> bytes:
        return (self.path / name).read_bytes()

    async def add(self, name: str, data: bytes) -> None:
        await asyncio.to_thread(self._add, name, data)

    def _add(self, name: str, data: bytes) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        draft = self.path / f".draft-{secrets.token_hex(8)}"
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            (self.path / name).hardlink_to(draft)
        finally:
            draft.unlink(missing_ok=True)


@dataclass
class Mirror:
    """`push` copies all that a private log has gained, up to the head of `conversation`."""

    conversation: Conversation
    shelf: Shelf
    _files: int = field(default=0, init=False)
    _copied: int = field(default=0, init=False)
    _pushing: asyncio.Lock = field(default_factory=asyncio.Lock, init=False)

    async def pull(self) -> None:
        conversation = self.conversation
        while part := await self._next():
            conversation.title = part["title"]
            for kind, time, data in part["entries"]:
                entry = conversation.append(kind, data)
                with conversation.log.transaction() as db:
                    db.execute("UPDATE entries SET time = ? WHERE id = ?", [time, entry.id])
            self._files += 1
        ((self._copied,),) = conversation.log.query("SELECT coalesce(max(id), 0) FROM entries")

    async def push(self) -> None:
        with anyio.CancelScope(shield=True):
            await asyncio.shield(self._push())  # A write that is cut off may land all the same, and must be counted.

    async def _push(self) -> None:
        async with self._pushing:
            new = "SELECT id, kind, time, data FROM entries WHERE id > ? AND id <= ? ORDER BY id"
            rows = self.conversation.log.query(new, [self._copied, self.conversation.head])
            if not rows:
                return
            entries = [(kind, time, json.loads(data)) for _, kind, time, data in rows]
            part = {"version": FORMAT, "title": self.conversation.title, "entries": entries}
            try:
                await self.shelf.add(self._name, json.dumps(part).encode())
            except FileExistsError:
                raise Overtaken(
                    f"Another process has gone on with {self.conversation.id}, so this one stops."
                ) from None
            except OSError as error:
                raise DeepError(f"Cannot store a step of {self.conversation.id}: {error}") from error
            self._files, self._copied = self._files + 1, rows[-1][0]

    async def _next(self) -> dict[str, Any] | None:
        try:
            part = json.loads(await self.shelf.get(self._name))
        except FileNotFoundError:
            return None
        if part["version"] > FORMAT:
            raise DeepError(f"The steps of {self.conversation.id} were stored by a newer deep. Upgrade deep.")
        return part

    @property
    def _name(self) -> str:
        return f"{self._files:06}.json"
