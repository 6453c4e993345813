"""Completion of `/commands` and `@files`, in a list under the prompt."""

import asyncio
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from prompt_toolkit.application import get_app
from prompt_toolkit.buffer import Buffer

from deepcli.ui.repl.input.fuzzy import FuzzyIndex
from deepcli.ui.repl.lines import ACCENT, BOLD, DIM, Line, clip, one_line, width_of

if TYPE_CHECKING:
    from deepcli.app.commands.registry import Command

_WORD = re.compile(r'\A/[\w:.-]*\Z|(?<!\S)@(?:"[^"\n]*|[^\s"]*)\Z')
_ELSEWHERE = ("/", "~/", "./", "../")
_FOUND, _SHOWN, _MOST_FILES = 50, 8, 500_000
_FRESH_SECONDS = 5


class Suggestion(NamedTuple):
    text: str
    label: str
    summary: str = ""


class Suggestions:
    def __init__(self, buffer: Buffer, cwd: Path) -> None:
        self._commands: Mapping[str, Command] = {}
        self._buffer, self._cwd = buffer, cwd
        self._files = FuzzyIndex([])
        self._listed_at = -float("inf")
        self._listing: asyncio.Task[None] | None = None
        self._word, self._found = "", list[Suggestion]()
        self._selected: int | None = None
        self._stale = False

    @property
    def found(self) -> list[Suggestion]:
        """For the word before the cursor. It is searched when it is needed, so fast typing searches once."""
        match = _WORD.search(self._buffer.document.text_before_cursor[-500:])
        word = match[0] if match else ""
        if word != self._word or self._stale:
            self._word, self._selected, self._stale = word, None, False
            self._found = self._search(word) if word else []
        return self._found

    @property
    def is_meant(self) -> bool:
        """Whether Enter takes the highlighted one: the user moved to it, or typed a part of it that names nothing."""
        if not self.found or self._selected is not None:
            return bool(self._found)
        typed, best = self._word[1:].lower(), self._found[0].text.lower()
        if not typed or self._word in (each.text.rstrip() for each in self._found):
            return False
        return best.startswith(f"/{typed}") if best[0] == "/" else typed in best and not self._exists(self._word[1:])

    def offer_commands(self, commands: "Mapping[str, Command]") -> None:
        self._commands, self._stale = commands, True

    def dismiss(self) -> None:
        """Until the word changes."""
        self._found = self.found[:0]

    def move(self, step: int) -> None:
        self._selected = ((self._selected or 0) + step) % len(self.found)

    def accept(self) -> None:
        if self.found:
            chosen = self._found[self._selected or 0]
            self._buffer.delete_before_cursor(len(self._word))
            self._buffer.insert_text(chosen.text)

    def draw(self, width: int) -> list[Line]:
        found, selected = self.found, self._selected or 0
        start = max(selected - _SHOWN + 1, 0)
        column = max((len(each.label) for each in found), default=0) + 2
        lines: list[Line] = []
        for n, each in enumerate(found[start : start + _SHOWN], start):
            style, label = f"{BOLD} {ACCENT}" if n == selected else "", one_line(each.label)
            line: Line = [(style, ("▸ " if n == selected else "  ") + label)]
            if each.summary:
                line.append((DIM, " " * max(min(column, 22) - len(label), 2) + one_line(each.summary)))
            elif width_of(line) > width:
                line = [(style, f"{line[0][1][:2]}…{label[3 - width :]}")]
            lines.append(clip(line, width))
        return lines

    def _search(self, word: str) -> list[Suggestion]:
        query = word[1:].lstrip('"')
        if word[0] == "/":
            commands = self._commands
            names = FuzzyIndex(sorted(commands, key=lambda name: name != query)).search(query, len(commands))
            return [Suggestion(f"/{n} ", f"/{n}", f"{commands[n].summary} {commands[n].arguments}") for n in names]
        if query.startswith(_ELSEWHERE):
            return list(map(_mention, self._in_folder(query)))
        self._keep_fresh()
        return [_mention(path) for path in self._files.search(query, _FOUND) if path != query or path[-1] != "/"]

    def _exists(self, path: str) -> bool:
        return os.path.exists(self._cwd / os.path.expanduser(path))

    def _in_folder(self, query: str) -> list[str]:
        folder, _, name = query.rpartition("/")
        with suppress(OSError, ValueError), os.scandir(self._cwd / os.path.expanduser(f"{folder}/")) as entries:
            names = sorted(entry.name + "/" * entry.is_dir() for entry in entries)
            return [f"{folder}/{each}" for each in FuzzyIndex(names).search(name, _FOUND)]
        return []

    def _keep_fresh(self) -> None:
        """Files are listed in the background, when a new `@` is begun, while the last list goes on serving."""
        if not self._listing and time.monotonic() - self._listed_at > _FRESH_SECONDS:
            self._listing = get_app().create_background_task(self._list())

    async def _list(self) -> None:
        try:
            self._files = await asyncio.to_thread(lambda: FuzzyIndex(_paths_under(self._cwd)))
        finally:
            self._listed_at, self._listing = time.monotonic(), None
        self._stale = self._selected is None
        get_app().invalidate()


def _paths_under(cwd: Path) -> list[str]:
    """All that is not ignored. Shallow and short paths come first, since they are more often the ones meant."""
    from deepcli.backends import LocalBackend
    from deepcli.features.files.tree import Folder

    top = Folder.at(LocalBackend(cwd, confined=False), cwd)
    entries = islice(top.walk(lambda _: True), _MOST_FILES)
    paths = (path.removeprefix(top.prefix) + "/" * (entry.kind == "folder") for path, entry in entries)
    return sorted(paths, key=lambda path: (path[0] == ".", path.count("/", 0, -1), len(path), path))


def _mention(path: str) -> Suggestion:
    """A folder stays open, for the name of a file to follow."""
    quote = '"' * (" " in path)
    return Suggestion(f"@{quote}{path}" if path.endswith("/") else f"@{quote}{path}{quote} ", path)
