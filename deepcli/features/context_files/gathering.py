"""Collecting one agent's context files with their `@path` imports: each text once, and nothing that it may not see."""

import errno
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from deepcli.backends import BackendProtocol
from deepcli.features.context_files.loading import DEFAULT_CONTEXT_FILENAMES, MAX_CHARS, ContextFile, read_context
from deepcli.features.permissions import Policy, is_secret

DISCOVERED = [*DEFAULT_CONTEXT_FILENAMES, "CLAUDE.local.md", ".claude/CLAUDE.md"]
_MAX_DEPTH = 5
_MAX_MENTIONS = 1000
_MAX_IMPORTED_CHARS = 100_000
_CODE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`", re.MULTILINE | re.DOTALL)
_IMPORT = re.compile(r"(?<![^\s(])@((?:\\ |[^\s\0])+)")


@dataclass(frozen=True)
class Source:
    backend: BackendProtocol
    project: Path | None
    """What its files may not lead out of. `None` for the user's own."""
    labels_from: Path | None
    """What its files are named relative to."""


@dataclass
class Gatherer:
    withheld: Collection[str]
    """Names that are not for this agent, even by an import."""
    policy: Policy | None
    refusals: list[str] = field(default_factory=list[str])
    _texts: set[str] = field(default_factory=set[str])
    _opened: set[Path] = field(default_factory=set[Path])
    _imported_chars: int = 0

    def gather(self, source: Source, path: Path, depth: int = 0) -> Iterator[ContextFile]:
        """The file, if it is there and is new, and then what it imports."""
        label = os.path.relpath(path, source.labels_from) if source.labels_from else str(path)
        try:
            target = source.backend.resolve(path)
            if target in self._opened or source.backend.stat(target).kind == "folder":
                return
            self._check(source, path, target)
            if depth and self._imported_chars >= _MAX_IMPORTED_CHARS:
                raise OSError(f"imports have reached their limit of {_MAX_IMPORTED_CHARS:,} characters")
            content = read_context(source.backend, target)
        except (FileNotFoundError, NotADirectoryError):
            return
        except OSError as error:
            if error.errno != errno.ENAMETOOLONG:
                self.refusals.append(f"{label} was left out of the context: {error.strerror or error}.")
            return
        self._opened.add(target)
        self._imported_chars += min(len(content), MAX_CHARS) if depth else 0
        if content.strip() not in self._texts:
            self._texts.add(content.strip())
            yield ContextFile(label, str(target), content)
        for name in _imports_of(content) if depth < _MAX_DEPTH else ():
            if Path(name).name not in self.withheld:
                yield from self.gather(source, target.parent / os.path.expanduser(name), depth + 1)

    def _check(self, source: Source, path: Path, target: Path) -> None:
        if source.project and not target.is_relative_to(source.project):
            raise PermissionError("it leads outside the project")
        if is_secret(path) or is_secret(target) or ".git" in target.parts:
            raise PermissionError("it may hold secrets")
        if source.project and self.policy and not self.policy.may_read(target, target.parent):
            raise PermissionError("a permission rule covers it")


def _imports_of(text: str) -> list[str]:
    mentions = islice(_IMPORT.finditer(_CODE.sub("", text)), _MAX_MENTIONS)
    return [mention[1].rstrip(".,;:!?)").replace("\\ ", " ") for mention in mentions]
