"""The tree as it was last seen. Each difference from it is noticed once, by whoever looks first."""

import os
from collections.abc import Iterable
from functools import cache
from typing import Literal

from deepcli.undo import limits
from deepcli.undo.calls import Doubt, RunningCall, running_calls, suspects
from deepcli.undo.database import Database
from deepcli.undo.nodes import FOLDER, UNSAVED, Change, Node, is_folder, lineage, pack, parent_of, unpack
from deepcli.undo.trees import DRAFT, Look, Tree

_BELOW = "(folder = ?1 OR (folder >= CAST(?1 || '/' AS BLOB) AND folder < CAST(?1 || '0' AS BLOB)))"


class Index:
    def __init__(self, db: Database, tree: Tree, max_bytes: int) -> None:
        self.db, self.tree, self.max_bytes = db, tree, max_bytes

    def node(self, path: str) -> Node | None:
        if not path:
            return FOLDER
        return unpack(self.db.value("SELECT node FROM files WHERE folder = ? AND name = ?", *_key(path)))

    def inode(self, path: str) -> int:
        """That of a file with several names, else 0."""
        return node.inode if (node := self.node(path)) else 0

    def stamps(self, folder: str) -> dict[bytes, int | None]:
        return dict(
            self.db.run("SELECT name, stamp FROM files WHERE folder = ? AND name != ?", os.fsencode(folder), b"..")
        )

    def left_out(self) -> dict[str, Node]:
        rows = self.db.run("SELECT folder, name, node FROM files WHERE kept IS NULL")
        return {_path(folder, name): node for folder, name, packed in rows if (node := unpack(packed))}

    def observe(self, paths: Iterable[str], *, credit: bool = True) -> None:
        """Look at `paths` and the folders above them, and save them even where a snapshot would not."""
        self.update({step for path in paths for step in lineage(path)}, credit=credit, over_budget=True)

    def update(self, paths: Iterable[str], *, credit: bool = True, over_budget: bool = False) -> list[Change]:
        """Save what is at `paths` now and, with `credit`, put what differs down to the calls that are running."""

        @cache
        def ground(folder: str) -> Literal["open", "opaque", "absent"]:
            node = self.node(folder)
            if node is None or not node.is_folder:
                return "absent"  # so nothing is ever looked up through a link
            return "open" if not folder else ground(parent_of(folder)) if node.is_saved else "opaque"

        changes: list[Change] = []
        with self.db.transaction():
            calls = running_calls(self.db) if credit else []
            writers = [call for call in calls if call.kind == "write"]
            for path in sorted(paths):
                under = ground(parent_of(path))
                look = None if under == "absent" or os.path.basename(path) == DRAFT else self.tree.look(path)
                for change in self._store(path, look, over_budget):
                    # No snapshot enters an opaque folder, so what is new to us there may be older than any command.
                    self._credit(change, writers if under == "opaque" else calls)
                    changes.append(change)
        return changes

    def credit_to(self, call: str, change: Change) -> None:
        row = (call, os.fsencode(change.path), pack(change.before), pack(change.after))
        self.db.run("INSERT INTO changes (call, path, before, after) VALUES (?, ?, ?, ?)", *row)

    def _store(self, path: str, look: Look | None, over_budget: bool) -> list[Change]:
        before, after = self.node(path), None
        if look:
            after = self._read(path, look, over_budget or (before is not None and before.is_saved))
            row = (*_key(path), look.stamp, look.size if after.is_saved else None, look.version, pack(after))
            self.db.run("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", *row)
        elif before:
            self.db.run("DELETE FROM files WHERE folder = ? AND name = ?", *_key(path))
        changes = [] if before == after else [Change(path, before, after)]
        if is_folder(before) and not is_folder(after):
            gone = self.db.run(f"DELETE FROM files WHERE {_BELOW} RETURNING folder, name, node", os.fsencode(path))
            changes += [Change(_path(folder, name), unpack(node), None) for folder, name, node in gone]
        return changes

    def _read(self, path: str, look: Look, over_budget: bool) -> Node:
        if look.is_folder:
            return Node(look.mode, UNSAVED if look.opaque else "")
        unsaved = Node(look.mode, UNSAVED + look.version)
        if look.size > limits.MAX_FILE_BYTES:
            return unsaved
        if not over_budget and self.db.value("SELECT kept FROM totals") + look.size > self.max_bytes:
            return unsaved
        try:
            return Node(look.mode, self.db.save(self.tree.read(path, look.mode)), look.shared_inode)
        except OSError:  # if only its mode has changed, what was saved of it still holds
            sql = "SELECT node FROM files WHERE folder = ? AND name = ? AND version = ?"
            known = unpack(self.db.value(sql, *_key(path), look.version))
            return Node(look.mode, known.content) if known else unsaved

    def _credit(self, change: Change, calls: list[RunningCall]) -> None:
        if any(call.was_killed for call in calls):
            moment = self.tree.changed_at(change.path)
            for call in suspects(calls, change.path):
                if not call.ran_at(moment):
                    self._doubt(call, change.path, "late")
            calls = [call for call in calls if call.ran_at(moment)]
        inode = change.after and change.after.inode
        by_another_name = [
            call for call in calls if inode and call.kind == "write" and self.inode(call.subject) == inode
        ]
        if likely := by_another_name or suspects(calls, change.path):
            self.credit_to(likely[0].id, change)
            if any(call.conversation != likely[0].conversation for call in likely):
                self._doubt(likely[0], change.path, "shared")

    def _doubt(self, call: RunningCall, path: str, kind: Doubt) -> None:
        self.db.run("INSERT OR IGNORE INTO doubts VALUES (?, ?, ?)", call.id, os.fsencode(path), kind)


def _key(path: str) -> tuple[bytes, bytes]:
    folder, _, name = os.fsencode(path).rpartition(b"/")
    return folder, name


def _path(folder: bytes, name: bytes) -> str:
    return os.fsdecode(folder + b"/" + name if folder else name)
