"""Where a subagent's steps go in its conversation."""

from dataclasses import replace
from typing import Any

from deepcli.log import Conversation, Entry


class Lane(Conversation):
    """A view in which each kind is the subagent's own: its `message` is stored as `message@explore#1`."""

    def __init__(self, whole: Conversation, agent: str) -> None:
        super().__init__(whole.log, whole.id, whole.project, whole.title, whole.updated, None)
        self._whole, self._suffix = whole, f"@{agent}"

    def append(self, kind: str, data: Any) -> Entry:
        return self._whole.append(kind + self._suffix, data)

    def path(self, *kinds: str, back_to: str | None = None) -> list[Entry]:
        stored = self._whole.path(*(kind + self._suffix for kind in kinds), back_to=back_to and back_to + self._suffix)
        return [replace(entry, kind=entry.kind.removesuffix(self._suffix)) for entry in stored]

    def entries(self, kind: str) -> list[Entry]:
        return self._whole.entries(kind + self._suffix)
