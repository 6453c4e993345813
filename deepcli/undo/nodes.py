"""What is at a path, and how that changes.

Paths are relative to the tree's root, with `/` between names. Those in a folder that was added to the project start
with `..`, as `os.path.relpath` gives them.
"""

import json
import stat
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Self

UNSAVED = "?"


@dataclass(frozen=True)
class Node:
    """A file, link or folder."""

    mode: int
    content: str = ""
    """The digest of a file's bytes or a link's target. It starts with `UNSAVED` where those were left out."""
    inode: int = field(default=0, compare=False)
    """Set if the file has other names, which see what is written to it."""

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_saved(self) -> bool:
        return not self.content.startswith(UNSAVED)

    @property
    def is_opaque(self) -> bool:
        """A folder that snapshots do not enter."""
        return self.is_folder and not self.is_saved


FOLDER = Node(stat.S_IFDIR | 0o755)


def is_folder(node: Node | None) -> bool:
    return node is not None and node.is_folder


def bare(node: Node | None) -> Node | None:
    """Of a folder itself, only the mode can be restored."""
    return Node(node.mode) if node and node.is_folder else node


def pack(node: Node | None) -> str | None:
    return node and json.dumps([node.mode, node.content, node.inode])


def unpack(packed: str | None) -> Node | None:
    return Node(*json.loads(packed)) if packed else None


@dataclass(frozen=True)
class Change:
    path: str
    before: Node | None
    after: Node | None
    call: str = ""
    inferred: bool = False
    """It was found by comparing the tree around a command, so the user's editor may have made it."""

    def reversed(self) -> Self:
        return type(self)(self.path, self.after, self.before, self.call, self.inferred)

    @property
    def is_of_folder(self) -> bool:
        return all(node.is_folder for node in (self.before, self.after) if node)


def by_path(changes: Iterable[Change]) -> dict[str, list[Change]]:
    """Each path's changes, in their order. A folder comes before what it holds."""
    grouped: dict[str, list[Change]] = {}
    for change in changes:
        grouped.setdefault(change.path, []).append(change)
    return dict(sorted(grouped.items()))


def net(changes: Iterable[Change]) -> list[Change]:
    """One change for each path that ended up different."""
    return [
        Change(path, chain[0].before, chain[-1].after, chain[-1].call, any(change.inferred for change in chain))
        for path, chain in by_path(changes).items()
        if chain[0].before != chain[-1].after
    ]


def is_outside(path: str) -> bool:
    return path.partition("/")[0] == ".."


def is_within(path: str, added: Collection[str]) -> bool:
    """Whether `path` is in the project, or in one of the `added` folders and not above it."""
    if not is_outside(path):
        return True
    return any(folder in added and not is_outside(path[len(folder) + 1 :]) for folder in lineage(path))


def parent_of(path: str) -> str:
    return path.rpartition("/")[0]


def lineage(path: str) -> Iterator[str]:
    """`a/b/c`, `a/b`, `a`."""
    while path:
        yield path
        path = parent_of(path)
