"""Finding extension files in a folder, so that one that is broken is named and the rest load."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from deepcli.front_matter import BrokenFile

T = TypeVar("T")
Report = Callable[[str], None]

MAX_DEPTH = 6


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

    def markdown_files(self) -> Iterator[Path]:
        for folder, _, names in self._walk(MAX_DEPTH):
            yield from (folder / name for name in names if name.lower().endswith(".md") and name.lower() != "readme.md")

    def skill_files(self, *, recursive: bool = True) -> Iterator[Path]:
        """Each `SKILL.md`. What lies below one belongs to that skill."""
        for folder, below, names in self._walk(MAX_DEPTH if recursive else 1):
            if name := next((name for name in names if name.lower() == "skill.md"), None):
                if folder != self.path:
                    below.clear()
                yield folder / name

    def read(self, paths: Iterable[Path], parse: Callable[[Path], T], report: Report) -> Iterator[tuple[Path, T]]:
        for path in paths:
            try:
                if not self._may_follow(path):
                    raise BrokenFile(path, 1, "this link leads away from the project's Markdown; see `deep trust`")
                yield path, parse(path)
            except BrokenFile as error:
                report(f"Skipped {error}.")

    def _may_follow(self, path: Path) -> bool:
        if self.untrusted_project is None:
            return True
        target = Path(os.path.realpath(path))
        return target.suffix.lower() == ".md" and target.is_relative_to(self.untrusted_project)

    def _walk(self, depth: int) -> Iterator[tuple[Path, list[str], list[str]]]:
        """In name order, through links but never twice through a folder, and without what is hidden."""
        seen: set[str] = set()
        for name, below, files in os.walk(self.path, followlinks=True):
            folder, real = Path(name), os.path.realpath(name)
            if real in seen:
                below.clear()
                continue
            seen.add(real)
            left_project = self.untrusted_project is not None and not Path(real).is_relative_to(self.untrusted_project)
            deeper = len(folder.parts) - len(self.path.parts) < depth and not left_project
            below[:] = sorted(child for child in below if deeper and child[0] != "." and child != "node_modules")
            yield folder, below, sorted(file for file in files if file[0] != ".")
