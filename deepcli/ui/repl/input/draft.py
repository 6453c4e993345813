"""The message being written, with its history, its folded pastes and its images."""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.history import History

from deepcli.paths import data_dir
from deepcli.text import counted

_FOLD_LINES, _FOLD_CHARACTERS = 10, 1_000
_LONGEST_UNFOLDED = 10_000
_HISTORY_ENTRIES, _HISTORY_BYTES = 1_000, 2_000_000
_TYPING_PAUSE_SECONDS = 0.8
_FOLDED = re.compile(r"\[(?:paste|image) \d+(?::[^]]+)?]")
_COMMAND = re.compile(r"/([\w:.-]*)(?:\s|$)")
_IMAGE_PATH = re.compile(
    r"""(?<![^\s(]) (?: (['"`]) ([^'"`\n]{1,1000}\.(?:png|jpe?g|gif|webp)) \1
                     | (?!@) ((?:\\.|[^\s\\(]){1,1000}\.(?:png|jpe?g|gif|webp)) \b )""",
    re.IGNORECASE | re.VERBOSE,
)


class Message(NamedTuple):
    typed: str
    """As it stood on the input line, with pastes folded. A folded paste is never taken for a command."""
    text: str
    files: tuple[str, ...] = ()

    @property
    def command(self) -> str | None:
        """The name after the slash. A path such as `/etc/hosts` is not one."""
        return found[1] if (found := _COMMAND.match(self.typed)) else None

    @property
    def is_shell(self) -> bool:
        return self.typed.startswith("!")


class _Pastes:
    """Long texts, each under a short mark that stands for it on the input line."""

    def __init__(self) -> None:
        self.by_mark: dict[str, str] = {}

    def fold(self, text: str) -> str:
        lines = text.rstrip("\n").count("\n") + 1
        size = counted(lines, "line") if lines > 1 else counted(len(text), "character")
        mark = f"[paste {len(self.by_mark) + 1}: {size}]"
        self.by_mark[mark] = text
        return mark

    def fold_excess(self, text: str) -> str:
        """For text from the history or an editor, so that the input line never has to lay out a huge one."""
        return text if len(text) <= _LONGEST_UNFOLDED else text[:200] + self.fold(text[200:])

    def unfold(self, text: str) -> str:
        return _FOLDED.sub(lambda mark: self.by_mark.get(mark[0], mark[0]), text)


class _History(History):
    """A folder's messages, one JSON string a line. Only the end is read, so a long history does not slow the start."""

    def __init__(self, folder: Path, pastes: _Pastes) -> None:
        super().__init__()
        self._path = data_dir("prompts-v1") / hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
        self._pastes = pastes

    def load_history_strings(self) -> Iterable[str]:
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _HISTORY_BYTES, 0))
            for line in reversed(file.readlines()[-_HISTORY_ENTRIES:]):
                with suppress(ValueError):  # the first may be the end of a line, and a crash may have cut another
                    if isinstance(text := json.loads(line), str):
                        yield self._pastes.fold_excess(text)

    def store_string(self, string: str) -> None:
        """A text that would push most others out of what is read is kept only until `deep` ends."""
        line = json.dumps(_valid(self._pastes.unfold(string)), ensure_ascii=False).encode() + b"\n"
        if len(line) < _HISTORY_BYTES // 2:
            with suppress(OSError), self._path.open("ab") as file:  # a full disk must not keep a message unsent
                file.write(line)


class Draft:
    def __init__(self, cwd: Path) -> None:
        self._cwd = cwd
        self._pastes = _Pastes()
        self._images: dict[str, Path] = {}
        self._changed_at = 0.0
        self.buffer = Buffer(history=_History(cwd, self._pastes), on_text_changed=self._on_change)

    @property
    def is_being_typed(self) -> bool:
        return time.monotonic() - self._changed_at < _TYPING_PAUSE_SECONDS

    @property
    def text(self) -> str:
        return self.buffer.text

    @property
    def unfolded(self) -> str:
        return self._pastes.unfold(self.text)

    def replace(self, text: str) -> None:
        self.buffer.document = Document(self._pastes.fold_excess(text))

    def put_back(self, text: str) -> None:
        """Return an unsent message to the input line, ahead of what is there."""
        self.replace(f"{text}\n{self.unfolded}" if self.text else text)

    def paste(self, text: str) -> None:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        is_long = text.rstrip("\n").count("\n") >= _FOLD_LINES or len(text) > _FOLD_CHARACTERS
        self.buffer.insert_text(self._pastes.fold(text) if is_long else text)

    def attach(self, image: Path) -> None:
        mark = f"[image {len(self._images) + 1}]"
        self._images[mark] = image
        self.buffer.insert_text(f"{mark} ")

    def backspace(self) -> None:
        """A folded paste or an image goes as a whole."""
        before = self.buffer.document.text_before_cursor
        mark = before[before.rfind("[") :]
        self.buffer.delete_before_cursor(len(mark) if mark in self._pastes.by_mark | self._images else 1)

    def take(self) -> Message:
        """Empty the input line. What it held stays in the history."""
        typed = _valid(self.text).strip()
        text = _valid(self.unfolded).strip()
        pasted = (self._images[mark] for mark in _FOLDED.findall(typed) if mark in self._images)
        message = Message(typed, text, tuple(dict.fromkeys(map(str, [*pasted, *self._images_named(typed)]))))
        if typed and self.buffer.history.get_strings()[-1:] != [typed]:
            self.buffer.history.append_string(typed)
        self.buffer.reset()
        self._changed_at = 0
        return message

    def _images_named(self, text: str) -> list[str]:
        """Paths of images as they are typed, or as a terminal writes them when a file is dropped on it."""
        names = (found[2] or re.sub(r"\\(.)", r"\1", found[3]) for found in _IMAGE_PATH.finditer(text))
        return list(filter(os.path.isfile, (os.path.join(self._cwd, os.path.expanduser(name)) for name in names)))

    def _on_change(self, _: Buffer) -> None:
        self._changed_at = time.monotonic()


def _valid(text: str) -> str:
    """Bytes that were not UTF-8 arrive as lone surrogates, which nothing downstream can encode."""
    return text.encode(errors="surrogateescape").decode(errors="replace")
