"""Walking a backend's folders as git would, past whatever the ignore files name."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Self

from deepcli.backends import BackendProtocol, Entry, LocalBackend
from deepcli.features.files.globs import translate
from deepcli.features.files.local_tools import git_exclude_files
from deepcli.text import decode

_IGNORE_FILES = (".gitignore", ".ignore")  # weakest first
_IGNORE_FILE_BYTES = 1 << 20
_RULE = re.compile(r"^(?!#).{1,500}$", re.MULTILINE)
_NEVER_SHOWN = {".git", ".hg", ".svn", ".jj"}


@dataclass(frozen=True)
class _Rules:
    """Neighbouring lines of one ignore file that all hide, or all bring back. A folder's name ends in `/` here."""

    base: str
    hides: bool
    names: re.Pattern[str]
    paths: re.Pattern[str]

    @classmethod
    def parse(cls, base: str, text: str) -> Iterator[Self]:
        lines = (re.sub(r"(?<![\\ ]) +$", "", line) for line in _RULE.findall(text))
        for negated, group in groupby(filter(None, lines), lambda line: line.startswith("!")):
            patterns = [line[negated:] for line in group]
            anchored = {pattern for pattern in patterns if "/" in pattern.removesuffix("/")}
            yield cls(base, not negated, _any_of({*patterns} - anchored), _any_of(anchored))


def _any_of(patterns: set[str]) -> re.Pattern[str]:
    each = [translate(p.removeprefix("/").removesuffix("/")) + ("/" if p.endswith("/") else "/?") for p in patterns]
    endings = [e.removeprefix("[^/]*") for e in each if e.startswith("[^/]*")]  # all the `*.ext` lines share one scan
    others = [e for e in each if not e.startswith("[^/]*")]
    return re.compile("|".join([*others, f"[^/]*(?:{'|'.join(endings)})" if endings else "(?!)"]))


@dataclass(frozen=True)
class Folder:
    backend: BackendProtocol
    prefix: str
    """Its absolute path, with a `/` at the end. A string, since `Path` would triple the cost of a large walk."""
    entries: Sequence[Entry]
    rules: Sequence[_Rules]

    @classmethod
    def at(cls, backend: BackendProtocol, path: Path) -> Self:
        """A folder, under the ignore files of those above it. It is opened even if they name it."""
        rules: Sequence[_Rules] = ()
        for parent in reversed(_governing_parents(backend, path)):
            present = {name for name in (".git", *_IGNORE_FILES) if backend.exists(parent / name)}
            rules = _rules_in(backend, _prefix(parent), present, rules)
        return cls._open(backend, _prefix(path), rules)

    @classmethod
    def _open(cls, backend: BackendProtocol, prefix: str, inherited: Sequence[_Rules]) -> Self:
        entries = backend.list_dir(prefix)
        return cls(backend, prefix, entries, _rules_in(backend, prefix, {entry.name for entry in entries}, inherited))

    def ignores(self, entry: Entry) -> bool:
        if entry.name in _NEVER_SHOWN:
            return True
        name = entry.name + "/" * (entry.kind == "folder")
        for rules in self.rules:
            if rules.names.fullmatch(name) or rules.paths.fullmatch(self.prefix + name, len(rules.base)):
                return rules.hides
        return False

    def walk(self, enter: Callable[[str], bool]) -> Iterator[tuple[str, Entry]]:
        """The path and entry of all that is not ignored, a folder's own before those below. Links are not followed."""
        pending = [self]
        while pending:
            folder, below = pending.pop(), list[Self]()
            for entry in folder.entries:
                if folder.ignores(entry):
                    continue
                path = folder.prefix + entry.name
                yield path, entry
                if entry.kind == "folder" and enter(path):
                    with suppress(OSError):
                        below.append(self._open(self.backend, f"{path}/", folder.rules))
            pending += reversed(below)


def is_ignored(backend: BackendProtocol, folder: Path, top: Path) -> bool:
    """Whether a folder below `top` is hidden, itself or by one above it."""
    chain = (each for each in (folder, *folder.parents) if top in each.parents)
    return any(Folder.at(backend, each.parent).ignores(Entry(each.name, "folder")) for each in chain)


def _prefix(folder: Path) -> str:
    return f"{folder}/".replace("//", "/")


def _governing_parents(backend: BackendProtocol, path: Path) -> list[Path]:
    """The folders above `path`, nearest first, up to its repository or else to the backend's root."""
    parents: list[Path] = []
    for folder in path, *path.parents:
        if backend.resolve(folder) != folder:  # a confined backend has nothing up here
            break
        parents.append(folder)
        if backend.exists(folder / ".git"):
            return parents[1:]
    return [parent for parent in parents[1:] if parent.is_relative_to(backend.root)]


def _rules_in(backend: BackendProtocol, prefix: str, names: set[str], inherited: Sequence[_Rules]) -> Sequence[_Rules]:
    """The rules for a folder that holds `names`, strongest first. A repository inherits none."""
    files: list[str | Path] = [prefix + name for name in _IGNORE_FILES if name in names]
    rules = inherited
    if ".git" in names:
        on_this_machine = isinstance(backend, LocalBackend) and not backend.confined
        excludes = git_exclude_files(Path(prefix), backend.root) if on_this_machine else [f"{prefix}.git/info/exclude"]
        files, rules = [*excludes, *files], ()
    for path in files:
        with suppress(OSError), backend.open(path) as file:
            own = list(_Rules.parse(prefix, decode(file.read(_IGNORE_FILE_BYTES))))
            rules = (*reversed(own), *rules)
    return rules
