"""Which version of each file the model has seen, so that it never overwrites work that it does not know of."""

import hashlib
from pathlib import Path
from typing import Self

from deepcli.backends import Stat
from deepcli.deps import DeepAgentDeps

HEAD_BYTES = 1 << 22
"""A file up to this size is known by its contents. A larger one is known by its start, its size and its time."""


def fingerprint(stat: Stat, data: bytes) -> str:
    digest = hashlib.sha256(data[:HEAD_BYTES])
    if stat.size > HEAD_BYTES:
        digest.update(repr((stat.size, stat.version)).encode())
    return digest.hexdigest()[:24]


class Seen:
    """One agent's fingerprints. Those of the main agent are logged, so they follow a resume or a rewind."""

    def __init__(self, deps: DeepAgentDeps) -> None:
        self._log = None if deps.agent else deps.conversation
        entries = self._log.path("file_seen") if self._log else []
        self._fingerprints: dict[str, str] = {entry.data["path"]: entry.data["fingerprint"] for entry in entries}

    @classmethod
    def by(cls, deps: DeepAgentDeps) -> Self:
        return deps.own.get(cls, lambda: cls(deps))

    def get(self, path: Path) -> str | None:
        return self._fingerprints.get(str(path))

    def note(self, path: Path, fingerprint: str) -> None:
        if self._log and self.get(path) != fingerprint:
            self._log.append("file_seen", {"path": str(path), "fingerprint": fingerprint})
        self._fingerprints[str(path)] = fingerprint
