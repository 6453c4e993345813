"""Finding extension files in a folder, so that one that is broken is named and the rest load."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from deepcli.extension_files.front_matter import BrokenFile

T = TypeVar("T")
Report = Callable[[str], None]

MAX_DEPTH = 6
_ITSELF = "."
"""Stands for the contents of a folder that may not be entered, so that `read` names it."""


def warn(problem: str) -> None:
    warnings.warn(problem, stacklevel=2)


@dataclass(frozen=True)
class Folder:
    path: Path
    untrusted_project: Path | None = None
    """Set for a folder of a project that is not trusted. Its files are only text, and its links may not leave it."""

    @property
    def trusted(self) -> bool:
        return self.untrusted_project is None

    def files(self) -> Iterator[Path]:
        return (folder / name for folder, _, names in self._walk(MAX_DEPTH) for name in names)

    def markdown_files(self) -> Iterator[Path]:
        for folder, _, names in self._walk(MAX_DEPTH):
            yield from (folder / name for name in names if name == _ITSELF or _is_markdown(name))

    def skill_files(self, *, recursive: bool = True) -> Iterator[Path]:
        """Each `SKILL.md`. What lies below one belongs to that skill."""
        for folder, below, names in self._walk(MAX_DEPTH if recursive else 1):
            if name := next((name for name in names if name.lower() in ("skill.md", _ITSELF)), None):
                if folder != self.path:
                    below.clear()
                yield folder / name

    def read(self, paths: Iterable[Path], parse: Callable[[Path], T], report: Report) -> Iterator[tuple[Path, T]]:
        for path in paths:
            try:
                if self.leads_away(path):
                    raise BrokenFile(path, 1, "this link is followed only after `deep trust`")
                yield path, parse(path)
            except BrokenFile as error:
                report(f"Skipped {error}.")

    def leads_away(self, path: Path) -> bool:
        """Whether an untrusted link leads out of the project, or to a file that is not Markdown, such as a secret."""
        if self.untrusted_project is None:
            return False
        target = os.path.realpath(path)
        inside = Path(target).is_relative_to(self.untrusted_project)
        return not (inside and (target.lower().endswith(".md") or os.path.isdir(target)))

    def _walk(self, depth: int) -> Iterator[tuple[Path, list[str], list[str]]]:
        """In name order, through links but never twice through a folder, and without what is hidden."""
        seen: set[tuple[int, int]] = set()
        for name, below, files in os.walk(self.path, followlinks=True):
            folder, status = Path(name), os.stat(name)
            if (status.st_dev, status.st_ino) in seen:
                below.clear()
            elif (folder == self.path or os.path.islink(name)) and self.leads_away(folder):
                below.clear()
                yield folder, below, [_ITSELF]
            else:
                seen.add((status.st_dev, status.st_ino))
                deeper = len(folder.parts) - len(self.path.parts) < depth
                below[:] = sorted(child for child in below if deeper and child[0] != "." and child != "node_modules")
                yield folder, below, sorted(file for file in files if file[0] != ".")


def _is_markdown(name: str) -> bool:
    return name.lower().endswith(".md") and name.lower() != "readme.md"
