"""The conversation log: an append-only tree of entries in SQLite.

A conversation is a pointer, its head, into the tree. Appending adds a child of the head and moves the head there.
A rewind moves the head back, and a fork starts a second pointer; neither erases anything.
"""

import json
import secrets
import sqlite3
import time
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import Any, Self

from deepcli.errors import DeepError, UsageError
from deepcli.paths import data_dir

FORMAT = 1
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS conversations (
    id TEXT PRIMARY KEY, project TEXT NOT NULL, title TEXT NOT NULL, updated REAL NOT NULL, head INTEGER);
CREATE INDEX IF NOT EXISTS conversations_by_project ON conversations (project, updated);
CREATE TABLE IF NOT EXISTS entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT, conversation TEXT NOT NULL, parent INTEGER,
    kind TEXT NOT NULL, time REAL NOT NULL, data TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS entries_by_kind ON entries (kind, conversation);
CREATE INDEX IF NOT EXISTS entries_by_conversation ON entries (conversation);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def _lower(value: object) -> str:
    """SQLite's own knows only ASCII."""
    return str(value).lower()


@dataclass(frozen=True)
class Entry:
    id: int
    conversation: str
    parent: int | None
    kind: str
    time: float
    json: str

    @cached_property
    def data(self) -> Any:
        return json.loads(self.json)


class Log:
    """Many processes may use one log at once. What `append` has returned from survives a kill."""

    def __init__(self, path: Path | str = ":memory:") -> None:
        self.path = path
        self._lock = RLock()
        with self._reporting_faults():
            self._db = sqlite3.connect(path, timeout=30, check_same_thread=False)
            self._db.create_function("lower", 1, _lower, deterministic=True)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise DeepError(f"{path} was written by a newer deep (format {version}). Upgrade deep to open it.")
            if version < FORMAT:
                self._db.executescript(_SCHEMA)
            self._db.execute("PRAGMA synchronous = NORMAL")

    @classmethod
    def of_user(cls) -> Self:
        path = data_dir() / "conversations.db"
        if not path.exists():  # closing any other descriptor of an open database would drop its locks
            path.touch(0o600)
        return cls(path)

    def start(self, project: Path | str, id: str | None = None) -> "Conversation":
        """A new conversation. It is stored with its first entry."""
        return Conversation(self, id or secrets.token_hex(6), str(project), "", time.time(), None)

    def find(self, id: str) -> "Conversation | None":
        return next(iter(self._conversations("id = ?", [id])), None)

    def open(self, id: str) -> "Conversation":
        """The conversation whose id is, or starts with, `id`."""
        found = [exact] if (exact := self.find(id)) else self._conversations("instr(id, ?) = 1", [id or None])
        if len(found) != 1:
            problem = "Several conversations start" if found else "No conversation starts"
            raise UsageError(f"{problem} with {id!r}. `deep sessions list` shows their ids.")
        return found[0]

    def conversations(self, project: Path | str | None = None, *, containing: str = "") -> list["Conversation"]:
        """Newest first: those of `project`, or of all, and only those in which `containing` was said."""
        where, values = ("project = ?", [str(project)]) if project else ("1", [])
        if containing:
            where += """ AND EXISTS (SELECT 1 FROM entries, json_tree(data) AS node
                WHERE kind IN ('turn', 'message') AND conversation = conversations.id AND instr(lower(data), lower(?))
                AND node.key IN ('prompt', 'content', 'args') AND instr(lower(node.atom), lower(?)))"""
            values += [json.dumps(containing, ensure_ascii=False)[1:-1], containing]
        return self._conversations(where, values)

    def entries(self, kind: str) -> list[Entry]:
        """Every entry of `kind`, in all conversations, oldest first."""
        return [Entry(*row) for row in self.query("SELECT * FROM entries WHERE kind = ? ORDER BY id", [kind])]

    def delete(self, conversation: "Conversation") -> None:
        """Erase a conversation, but for the entries that a fork of it still stands on."""
        with self.transaction() as db:
            db.execute("PRAGMA secure_delete = ON")
            db.execute("DELETE FROM conversations WHERE id = ?", [conversation.id])
            db.execute("""
                WITH RECURSIVE orphans AS MATERIALIZED (
                    SELECT id, parent FROM entries WHERE conversation NOT IN (SELECT id FROM conversations)),
                needed(id) AS (
                    SELECT head FROM conversations WHERE head IN (SELECT id FROM orphans)
                    UNION SELECT parent FROM entries WHERE parent IN (SELECT id FROM orphans)
                        AND id NOT IN (SELECT id FROM orphans)
                    UNION SELECT parent FROM entries JOIN needed USING (id) WHERE parent IS NOT NULL)
                DELETE FROM entries WHERE id IN (SELECT id FROM orphans EXCEPT SELECT id FROM needed)""")

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        with self._lock, self._reporting_faults():
            return self._db.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self) -> Generator[sqlite3.Connection]:
        with self._lock, self._reporting_faults(), self._db:
            yield self._db

    def close(self) -> None:
        self._db.close()

    def _conversations(self, where: str, values: Sequence[Any]) -> list["Conversation"]:
        rows = self.query(f"SELECT * FROM conversations WHERE {where} ORDER BY updated DESC", values)
        return [Conversation(self, *row) for row in rows]

    @contextmanager
    def _reporting_faults(self) -> Generator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise DeepError(
                f"Cannot use the conversation log {self.path}: {error}. "
                "Finished steps are kept. Check the disk's free space and the file's owner, then use --continue."
            ) from error


@dataclass
class Conversation:
    log: Log
    id: str
    project: str
    title: str
    updated: float
    head: int | None

    def append(self, kind: str, data: Any) -> Entry:
        """Store `data`, which is a JSON value or, as bytes, JSON that is already encoded."""
        encoded = data if isinstance(data, bytes) else json.dumps(data, ensure_ascii=False).encode(errors="replace")
        row = (self.id, self.head, kind, time.time(), encoded.decode())
        with self.log.transaction() as db:
            (id,) = db.execute("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?) RETURNING id", row).fetchone()
            self._store(db, id)
        self.head = id
        return Entry(id, *row)

    def move_head(self, entry: int | None) -> None:
        with self.log.transaction() as db:
            self._store(db, entry)
        self.head = entry

    def fork(self) -> "Conversation":
        twin = self.log.start(self.project)
        twin.title = self.title
        twin.move_head(self.head)
        return twin

    def path(self, *kinds: str, back_to: str | None = None) -> list[Entry]:
        """The entries of `kinds` that lead to the head, oldest first, from the last one of kind `back_to` on."""
        rows = self.log.query(
            """WITH RECURSIVE path(id, parent, kind) AS (
                SELECT id, parent, kind FROM entries WHERE id = ?
                UNION ALL SELECT e.id, e.parent, e.kind FROM entries e JOIN path ON e.id = path.parent
                WHERE path.kind IS NOT ?)
            SELECT entries.* FROM path JOIN entries USING (id)
            WHERE path.kind IN (SELECT value FROM json_each(?)) ORDER BY id""",
            [self.head, back_to, json.dumps(kinds)],
        )
        return [Entry(*row) for row in rows]

    def last(self, kind: str) -> Entry | None:
        """The newest entry of `kind` on the way to the head."""
        return next(iter(self.path(kind, back_to=kind)), None)

    def entries(self, kind: str) -> list[Entry]:
        """Every entry of `kind` that this conversation wrote, rewound or not, oldest first."""
        rows = self.log.query("SELECT * FROM entries WHERE kind = ? AND conversation = ? ORDER BY id", [kind, self.id])
        return [Entry(*row) for row in rows]

    def _store(self, db: sqlite3.Connection, head: int | None) -> None:
        self.updated = time.time()
        row = (self.id, self.project, self.title, self.updated, head)
        db.execute("INSERT OR REPLACE INTO conversations VALUES (?, ?, ?, ?, ?)", row)
