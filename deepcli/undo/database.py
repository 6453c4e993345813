"""The SQLite file behind one tree's journal. Every process that works in the tree shares it."""

import hashlib
import sqlite3
import zlib
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import Any

from deepcli.errors import DeepError

FORMAT = 1
_SAMPLE = 4096
_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS blobs (digest TEXT PRIMARY KEY, data BLOB NOT NULL);

-- The tree as it was last seen. `kept` is a file's size, and NULL for what is left out.
CREATE TABLE IF NOT EXISTS files (
    folder BLOB, name BLOB, stamp INTEGER, kept INTEGER, version TEXT, node TEXT NOT NULL,
    PRIMARY KEY (folder, name)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS totals AS SELECT 0 AS kept, 0 AS added_since_pruning, 0.0 AS pruned;
CREATE TRIGGER IF NOT EXISTS file_added AFTER INSERT ON files
    BEGIN UPDATE totals SET kept = kept + ifnull(new.kept, 0); END;
CREATE TRIGGER IF NOT EXISTS file_removed AFTER DELETE ON files
    BEGIN UPDATE totals SET kept = kept - ifnull(old.kept, 0); END;

-- A call has a lease while it runs. A rewind is a call too. `added` lists the added folders that its snapshots cover.
CREATE TABLE IF NOT EXISTS calls (
    id TEXT PRIMARY KEY, conversation TEXT NOT NULL, started REAL NOT NULL, kind TEXT NOT NULL, subject BLOB NOT NULL,
    added TEXT NOT NULL, git_head TEXT, lease TEXT);
CREATE INDEX IF NOT EXISTS running_calls ON calls (started) WHERE lease IS NOT NULL;
CREATE TABLE IF NOT EXISTS changes (
    id INTEGER PRIMARY KEY, call TEXT NOT NULL REFERENCES calls ON DELETE CASCADE,
    path BLOB NOT NULL, before TEXT, after TEXT, undone_by TEXT);
CREATE INDEX IF NOT EXISTS changes_by_call ON changes (call, path);
CREATE TABLE IF NOT EXISTS doubts (
    call TEXT REFERENCES calls ON DELETE CASCADE, path BLOB, kind TEXT, PRIMARY KEY (call, path, kind));
CREATE TABLE IF NOT EXISTS rewinds (
    call TEXT PRIMARY KEY REFERENCES calls ON DELETE CASCADE, complete INTEGER NOT NULL, head INTEGER, point INTEGER);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Database:
    """Tables, and file contents stored once under their digest. Threads may share it."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._lock = RLock()
        with self._guarded():
            self._db = sqlite3.connect(path or ":memory:", timeout=60, isolation_level=None, check_same_thread=False)
            version = self.value("PRAGMA user_version")
            if version > FORMAT:
                raise DeepError(f"{path} was written by a newer deep (format {version}). Upgrade deep to use it.")
            if version < FORMAT:
                self._db.executescript(_SCHEMA)
            self._db.executescript(
                "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA recursive_triggers = ON;"
                "PRAGMA journal_size_limit = 8000000;"
            )

    def run(self, sql: str, *values: Any) -> list[Any]:
        with self._guarded():
            return self._db.execute(sql, values).fetchall()

    def value(self, sql: str, *values: Any) -> Any:
        """The first column of the first row, or `None`."""
        rows = self.run(sql, *values)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self) -> Generator[None]:
        """All or nothing, and alone among threads and processes. Transactions may nest."""
        with self._guarded():
            if self._db.in_transaction:
                yield
                return
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield

    def save(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()[:32]
        with self.transaction():
            if not self.value("SELECT 1 FROM blobs WHERE digest = ?", digest):
                packed = zlib.compress(data, level=1 if _may_shrink(data) else 0)
                self.run("INSERT INTO blobs VALUES (?, ?)", digest, packed)
                self.run("UPDATE totals SET added_since_pruning = added_since_pruning + ?", len(packed))
        return digest

    def load(self, digest: str) -> bytes:
        try:
            return zlib.decompress(self.value("SELECT data FROM blobs WHERE digest = ?", digest) or b"")
        except zlib.error as error:
            raise DeepError(f"A saved file is missing or damaged in {self.path}, so it cannot be restored.") from error

    def shrink(self) -> None:
        """Give the space of deleted rows back to the disk."""
        with self._guarded():
            self._db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(PASSIVE);")

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def _guarded(self) -> Generator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.DatabaseError as error:
                raise DeepError(
                    f"Cannot use the checkpoints in {self.path or 'memory'}: {error}. Check the disk's free space. "
                    "Deleting that file starts afresh, at the price of this project's undo history."
                ) from error


def _may_shrink(data: bytes) -> bool:
    """Judged by a sample, since compressing a photo or an archive takes long and gains nothing."""
    sample = memoryview(data)[len(data) // 2 :][:_SAMPLE] if len(data) > 16 * _SAMPLE else b""
    return not sample or len(zlib.compress(sample, 1)) < 0.9 * _SAMPLE
