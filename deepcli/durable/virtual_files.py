"""Keeps the files of a `StateBackend` in the log."""

from base64 import b64decode, b64encode
from collections.abc import Iterable

from deepcli.backends import StateBackend
from deepcli.effects import Effect

Changes = dict[str, str | None]
"""By path, the content in Base64, or `None` for a file that is gone."""


class VirtualFiles:
    def __init__(self, backend: StateBackend, earlier: Iterable[Changes], *, resumed: bool) -> None:
        """A file that the caller has put in `backend` wins over a remembered one, but not over this run's own work."""
        self._backend = backend
        latest = {path: content for changes in earlier for path, content in changes.items()}
        self._saved = {path: b64decode(content) for path, content in latest.items() if content is not None}
        for path in latest:
            if resumed:
                backend.files.pop(path, None)
            if path in self._saved and path not in backend.files:
                backend.write(path, self._saved[path])

    async def changes(self, effect: Effect | None = None) -> Changes:
        before, now = self._saved, {path: file["content"] for path, file in list(self._backend.files.items())}
        self._saved = now
        written = {path: b64encode(content).decode() for path, content in now.items() if before.get(path) != content}
        return dict.fromkeys(before.keys() - now.keys()) | written
