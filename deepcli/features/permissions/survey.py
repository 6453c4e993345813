"""Finds the files in the project that the sandbox has to hide or protect, without walking it for every command."""

import os
import re
import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

from deepcli.features.permissions.files import READS
from deepcli.features.permissions.places import Places, has_secret_name, real, sounds_secret
from deepcli.features.permissions.rulebook import RuleBook
from deepcli.features.permissions.rules import WRITE_TOOLS, path_regex
from deepcli.undo.limits import is_rebuildable

MAX_FOLDERS = 50_000
QUICK_SECONDS = 0.001
SHARE_OF_TIME = 0.05
"""A pass that is not quick is repeated no sooner than keeps it within this share of the time."""
CLOCK_TICK_NS = 50_000_000
RESERVED = (".git", ".deep", ".claude", ".mcp.json")
"""All of `.deep`, or a command could put a folder with another `config.toml` in its place."""


@dataclass
class Findings:
    hidden: list[Path] = field(default_factory=list[Path])
    protected: list[Path] = field(default_factory=list[Path])
    """By their own names, even if they are links."""


@dataclass
class _Folder(Findings):
    modified: int = 0
    children: list[str] = field(default_factory=list[str])


class Survey:
    """A folder is listed again only if its time has changed. Dependency and cache folders are passed over."""

    def __init__(self, places: Places, rules: RuleBook) -> None:
        self._places, self._rules = places, rules
        above = {places.home, *(folder for folder in places.root.parents if folder.is_relative_to(places.home))}
        self._above = sorted(map(str, above))
        """The way down from the home folder, where secrets are looked for too, though not in what branches off it."""
        self._lock = Lock()
        self._folders: dict[str, _Folder] = {}
        self._eventful: list[str] = []
        self._guarded: tuple[re.Pattern[str] | None, ...] = ()
        self._seconds, self._finished = float("inf"), 0.0

    @property
    def is_quick(self) -> bool:
        """Whether `current` will return too soon to be worth a thread."""
        return self._seconds < QUICK_SECONDS or not self._is_due()

    def current(self) -> Findings:
        with self._lock:
            if (guarded := (self._any_of(READS), self._any_of(WRITE_TOOLS))) != self._guarded:
                self._guarded, self._folders = guarded, {}
            if self._is_due() or not all(map(os.path.isdir, self._eventful)):
                self._walk()
            folders = [self._look(path) for path in (*self._eventful, *self._above)]
        hidden = [path for folder in folders for path in folder.hidden if not path.is_relative_to("/dev")]
        return Findings(hidden, [path for folder in folders for path in folder.protected])

    def _is_due(self) -> bool:
        rested = time.monotonic() - self._finished > self._seconds / SHARE_OF_TIME
        return not self._folders or self._seconds < QUICK_SECONDS or rested

    def _walk(self) -> None:
        started = time.thread_time()
        roots = [str(folder) for folder in self._places.folders]
        seen: dict[str, _Folder] = {}
        waiting = deque(roots)
        while waiting and len(seen) < MAX_FOLDERS:
            path = waiting.popleft()
            seen[path] = self._look(path)
            waiting.extend(seen[path].children)
        self._folders = seen
        self._eventful = [path for path, folder in seen.items() if folder.hidden or folder.protected or path in roots]
        self._seconds, self._finished = time.thread_time() - started, time.monotonic()

    def _look(self, path: str) -> _Folder:
        try:
            modified = os.stat(path).st_mtime_ns
            if (known := self._folders.get(path)) and known.modified == modified:
                return known
            settled = time.time_ns() - modified > CLOCK_TICK_NS  # Else a change to come may leave the same time.
            passed_over = is_rebuildable(os.fsencode(path)) and Path(path) not in self._places.folders
            entries = [] if passed_over else list(os.scandir(path))
        except OSError:
            return _Folder()
        folder = self._folders[path] = _Folder(modified=modified if settled else 0)
        for entry in entries:
            self._sort(entry, folder)
        return folder

    def _sort(self, entry: os.DirEntry[str], folder: _Folder) -> None:
        unreadable, unwritable = self._guarded
        is_secret = sounds_secret(entry.name) and has_secret_name(Path(entry.path))
        if is_secret or (unreadable and unreadable.fullmatch(entry.path)):
            folder.hidden.append(real(entry.path))
            return
        if entry.name in RESERVED or (unwritable and unwritable.fullmatch(entry.path)):
            folder.protected.append(Path(entry.path))
        if entry.is_dir(follow_symlinks=False) and entry.name != ".git":
            folder.children.append(entry.path)

    def _any_of(self, tools: tuple[str, ...]) -> re.Pattern[str] | None:
        regexes = [path_regex(pattern, self._places.root).pattern for pattern in self._rules.guarded_paths(tools)]
        return re.compile("|".join(regexes), re.DOTALL) if regexes else None
