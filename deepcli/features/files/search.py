"""`ls`, `glob` and `grep`, bounded in time and in what they print."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from pydantic_ai.exceptions import ToolFailed

from deepcli.backends import BackendProtocol, Entry
from deepcli.features.files.encoding import legible
from deepcli.features.files.globs import alternatives, translate
from deepcli.features.files.tree import Folder

MAX_NAMES = 500
MAX_MATCHES = 200
MAX_CHARS = 20_000
MAX_SECONDS = 60


@dataclass
class Search:
    """One call. It runs in a thread, which `stop` ends."""

    backend: BackendProtocol
    may_show: Callable[[Path], bool]
    deadline: float = field(default_factory=lambda: time.monotonic() + MAX_SECONDS)

    def stop(self) -> None:
        self.deadline = 0

    def ls(self, path: str) -> str:
        target = self.backend.resolve(path)
        if self.backend.stat(target).kind != "folder":
            return self._label(str(target))
        folder = Folder.at(self.backend, target)
        kept = [entry for entry in folder.entries if not folder.ignores(entry)]
        names = (_marked(entry.name, entry) for entry in kept if self.may_show(target / entry.name))
        listing = self._bounded(names, MAX_NAMES, f"of {len(kept)} entries; use glob") or "[No entries]"
        ignored = len(folder.entries) - len(kept)
        return f"{listing}\n[and {ignored} ignored]" if ignored else listing

    def glob(self, folder: str, pattern: str) -> str:
        paths = self._globbed(self.backend.resolve(folder), pattern)
        hint = "" if "**" in pattern else ". To look in subfolders too, use **/"
        return self._bounded(paths, MAX_NAMES, "paths; narrow the pattern") or f"No paths match{hint}"

    def grep(self, pattern: str, path: str, glob: str) -> str:
        lines = self._grepped(pattern, self.backend.resolve(path), glob)
        hint = ". A match cannot span lines" if re.search(r"\n|(?<![\\^])\\n", pattern) else ""
        return self._bounded(lines, MAX_MATCHES, "matches; narrow the pattern or the path") or f"No matches{hint}"

    def _globbed(self, folder: Path, pattern: str) -> Iterator[str]:
        wanted, top = _matcher(pattern.rstrip("/")), Folder.at(self.backend, folder)
        depth = top.prefix.count("/") + pattern.count("/")
        for path, entry in top.walk(lambda path: self._in_time() and ("**" in pattern or path.count("/") < depth)):
            right_kind = entry.kind == "folder" or not pattern.endswith("/")
            if right_kind and wanted.fullmatch(path, len(top.prefix)) and self.may_show(Path(path)):
                yield _marked(self._label(path), entry)

    def _grepped(self, pattern: str, target: Path, glob: str) -> Iterator[str]:
        import regex

        from deepcli.features.files.grep import matching_lines, worth_reading

        try:
            compiled = regex.compile(pattern, regex.MULTILINE)
        except regex.error as error:
            raise ToolFailed(f"Not a valid regular expression: {error}. Escape ( [ and the like with \\.") from error
        one_file = self.backend.stat(target).kind != "folder"
        paths = [str(target)] if one_file else worth_reading(self.backend, pattern, self._files_in(target, glob))
        for path in takewhile(lambda _: self._in_time(), paths):
            try:
                shown = one_file
                for number, line in matching_lines(self.backend, compiled, path, iter(self._in_time, False)):
                    if not (shown := shown or self.may_show(Path(path))):
                        break
                    yield f"{self._label(path)}:{number}:{line}"
            except TimeoutError as error:
                raise ToolFailed("The pattern backtracks too much. Avoid nested repeats such as (a+)+.") from error
            except OSError:
                if one_file:
                    raise

    def _files_in(self, folder: Path, glob: str) -> Iterator[str]:
        """Regular files. A `glob` may match at any depth, as in `*.py`. With `!` before it, it names those to skip."""
        walk = Folder.at(self.backend, folder).walk(lambda _: self._in_time())
        files = (path for path, entry in walk if entry.kind == "file")
        if not glob:
            return files
        named = _matcher(f"**/{glob.removeprefix('!').removeprefix('./').strip('/')}{{,/**}}")
        start = len(str(self.backend.root if folder.is_relative_to(self.backend.root) else folder.parent).rstrip("/"))
        return (path for path in files if bool(named.fullmatch(path, start + 1)) != glob.startswith("!"))

    def _bounded(self, lines: Iterable[str], limit: int, advice: str) -> str:
        shown: list[str] = []
        room = MAX_CHARS
        for line in lines:
            room -= len(line) + 1
            if len(shown) == limit or room < 0:
                shown.append(f"[Cut off after {len(shown)} {advice}]")
                break
            shown.append(line)
        if not self._in_time():
            shown.append(f"[Stopped after {MAX_SECONDS} seconds; search a smaller folder]")
        return legible("\n".join(shown))

    def _in_time(self) -> bool:
        return time.monotonic() < self.deadline

    def _label(self, path: str) -> str:
        return path if self.backend.root.name == "" else path.removeprefix(f"{self.backend.root}/")


def _matcher(pattern: str) -> re.Pattern[str]:
    pattern = re.sub(r"(?<![^/])\*\*(?=\.)", "**/*", pattern)  # whoever writes `**.py` means at any depth
    try:
        return re.compile("|".join(map(translate, alternatives(pattern))))
    except ValueError as error:
        raise ToolFailed(f"{error}.") from error


def _marked(name: str, entry: Entry) -> str:
    return f"{name}/" if entry.kind == "folder" else name
