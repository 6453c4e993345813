"""What each call changed in one tree."""

import json
import os
import secrets
import time
from collections.abc import Collection
from pathlib import Path
from threading import Lock

from deepcli.undo import limits
from deepcli.undo.calls import ABANDONED, IN_THIS_PROCESS, CallKind, Doubt, running_calls
from deepcli.undo.database import Database
from deepcli.undo.git import git_head
from deepcli.undo.index import Index
from deepcli.undo.leases import Lease
from deepcli.undo.nodes import Change, unpack
from deepcli.undo.pruning import JOURNAL, LEASES
from deepcli.undo.scanner import Scanner, Steps
from deepcli.undo.trees import DiskTree, Tree

AMONG = "IN (SELECT value FROM json_each(?))"


class Journal:
    """Look at the tree, `begin` a call, make it, look again, `end` it. What the second look finds is the call's."""

    def __init__(self, tree: Tree, folder: Path | None = None) -> None:
        self.tree, self.folder = tree, folder
        self.db = Database(folder and folder / JOURNAL)
        self.index = Index(self.db, tree, limits.MAX_TREE_BYTES if folder else limits.MAX_TREE_BYTES_IN_MEMORY)
        self._disk = tree if isinstance(tree, DiskTree) else None
        self._scanners: dict[str, Scanner] = {}
        self._lease: Lease | None = None
        self._lease_lock = Lock()

    def can_snapshot(self, folder: str = "") -> bool:
        return self._disk is not None and not limits.is_too_broad(self._disk.root / folder, added=bool(folder))

    def look(self, path: str | None, added: Collection[str] = ()) -> Steps:
        """At the file that a tool writes, or with `None` at the whole tree, as also for a file with other names."""
        if path:
            self.index.observe([path])
        if not path or self.index.inode(path):
            yield from self.snapshot(added)

    def snapshot(self, added: Collection[str] = ()) -> Steps:
        """Look at the whole tree and the `added` folders. That also completes the record of calls that were killed."""
        killed = [call for call in running_calls(self.db) if call.was_killed]
        for path in (call.subject for call in killed if call.kind == "write"):
            self.index.observe([path])  # first, since dropping a draft makes its folder look changed after the kill
            if self._disk:
                self._disk.drop_drafts(path)
        for top in sorted({"", *added, *(folder for call in killed for folder in call.added)}):
            if self._disk and (top in self._scanners or self.can_snapshot(top)):
                yield from self._scanners.setdefault(top, Scanner(self.index, self._disk, top)).scan()
        for call in killed:
            self.end(call.id)

    def settle(self) -> None:
        """Find out what calls that were killed had changed."""
        if any(call.was_killed for call in running_calls(self.db)):
            for _ in self.snapshot():
                pass

    def begin(self, conversation: str, kind: CallKind, subject: str, added: Collection[str] = ()) -> str:
        call = secrets.token_hex(8)
        lease = None if kind == "rewind" else self.lease()
        row = (call, conversation, time.time(), kind, os.fsencode(subject), json.dumps([*added]))
        self.db.run("INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row, self.git_head(), lease)
        return call

    def end(self, call: str) -> None:
        self.db.run("UPDATE calls SET lease = NULL WHERE id = ?", call)

    def abandon(self, call: str) -> None:
        """Leave it to the next snapshot to find what `call` changed, as if its process had been killed."""
        self.db.run("UPDATE calls SET lease = ? WHERE id = ?", ABANDONED, call)

    def is_busy(self, conversation: str) -> bool:
        return any(call.conversation == conversation and not call.was_killed for call in running_calls(self.db))

    def changes(self, calls: Collection[str]) -> list[Change]:
        """What `calls` changed and no rewind has taken back, oldest first."""
        rows = self.db.run(
            f"""SELECT path, before, after, call, kind = 'command' FROM changes JOIN calls ON calls.id = call
            WHERE call {AMONG} AND undone_by IS NULL ORDER BY changes.id""",
            json.dumps(list(calls)),
        )
        return [
            Change(os.fsdecode(path), unpack(before), unpack(after), call, bool(inferred))
            for path, before, after, call, inferred in rows
        ]

    def are_undone(self, calls: Collection[str]) -> bool:
        """Whether `calls` changed something, and rewinds have taken it all back."""
        sql = f"SELECT min(undone_by IS NOT NULL) FROM changes WHERE call {AMONG}"
        return bool(self.db.value(sql, json.dumps(list(calls))))

    def unwatched(self, calls: Collection[str]) -> set[str]:
        """The folders in which a command among `calls` could have changed something unseen."""
        if not self.db.value(f"SELECT 1 FROM calls WHERE kind = 'command' AND id {AMONG}", json.dumps(list(calls))):
            return set()
        folders = (path for path, node in self.index.left_out().items() if node.is_folder)
        return {path for path in folders if self._disk and not self._disk.skips(self._disk.full(path))}

    def doubts(self, calls: Collection[str], kind: Doubt) -> set[str]:
        rows = self.db.run(f"SELECT path FROM doubts WHERE kind = ? AND call {AMONG}", kind, json.dumps(list(calls)))
        return {os.fsdecode(path) for (path,) in rows}

    def git_heads(self, calls: Collection[str]) -> dict[str, str | None]:
        """git's HEAD as each of `calls` began, oldest first. A call that was pruned is missing."""
        return dict(
            self.db.run(f"SELECT id, git_head FROM calls WHERE id {AMONG} ORDER BY rowid", json.dumps([*calls]))
        )

    def git_head(self) -> str | None:
        return self._disk and git_head(self._disk.root)

    def calls_of(self, conversation: str) -> list[str]:
        return [id for (id,) in self.db.run("SELECT id FROM calls WHERE conversation = ?", conversation)]

    def forget(self, calls: Collection[str]) -> None:
        self.db.run(f"DELETE FROM calls WHERE id {AMONG}", json.dumps(list(calls)))

    def lease(self) -> str:
        """The name of this journal's lease. While it is held, no one prunes the journal away."""
        with self._lease_lock:
            if self.folder and not self._lease:
                self._lease = Lease(self.folder / LEASES)
            return str(self._lease.path) if self._lease else IN_THIS_PROCESS

    def close(self) -> None:
        for scanner in list(self._scanners.values()):
            scanner.close()
        with self._lease_lock:
            if self._lease:
                self._lease.close()
        self.db.close()
