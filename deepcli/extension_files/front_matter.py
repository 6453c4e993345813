"""Markdown files with YAML front matter, as people write them: skills, commands, styles and subagents."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any, cast

from deepcli.errors import UsageError
from deepcli.text import decode, plain

MAX_BYTES = 1_000_000
MAX_FRONT_MATTER = 16_000

Fields = dict[str, Any]

_FENCE = re.compile(r"\s*-{3,}\s*")
_KEY = re.compile(r"([A-Za-z_][\w-]*)[ \t]*:(?:\s+|$)")
_OPEN_VALUE = re.compile(r"""\[[^\]]*|\{[^}]*|"[^"]*|'[^']*""")
_TITLE_LINES = 5


class BrokenFile(UsageError):
    def __init__(self, path: Path, line: int, problem: str) -> None:
        super().__init__(f"{path}:{line}: {problem}")


def read_document(path: Path) -> tuple[Fields, str]:
    """The fields and the body. A file without front matter is all body. Raises `BrokenFile`."""
    lines = read_text(path).splitlines()
    start = _opening_fence(lines)
    if start is None:
        return {}, "\n".join(lines).strip()
    end = next((n for n in range(start + 1, len(lines)) if re.fullmatch(r"-{3,}\s*", lines[n])), None)
    if end is None:
        raise BrokenFile(path, start + 1, "the front matter that starts here has no closing `---`")
    if sum(map(len, lines[start:end])) > MAX_FRONT_MATTER:
        raise BrokenFile(path, start + 1, f"the front matter is longer than {MAX_FRONT_MATTER:,} characters")
    head = [plain(line).replace("\N{NO-BREAK SPACE}", " ") for line in lines[start + 1 : end]]
    fields = _parse(head, path, start + 2)
    return {_usual_case(str(key)): value for key, value in fields.items()}, "\n".join(lines[end + 1 :]).strip()


def text_of(fields: Fields, key: str) -> str:
    """A field as one line of text, whatever YAML made of it. `[file]` is a list to YAML, and a hint to its author."""
    value = fields.get(key)
    if isinstance(value, list):
        value = f"[{', '.join(str(item) for item in cast(list[Any], value))}]"
    return "" if value is None else " ".join(str(value).split())


def flag_of(fields: Fields, key: str, *, default: bool) -> bool:
    value = text_of(fields, key).lower()
    return value in ("true", "yes", "on", "1") if value else default


def words_of(fields: Fields, key: str) -> list[str]:
    """A YAML list, or text split at the commas and spaces that are outside parentheses."""
    value = fields.get(key)
    if isinstance(value, list):
        return [str(item) for item in cast(list[Any], value)]
    return re.findall(r"[^\s,(]+(?:\([^()]*\))?", text_of(fields, key))


def read_text(path: Path) -> str:
    try:
        if not path.is_file():
            raise BrokenFile(path, 1, "this is not a file, or is a link to nothing")
        if path.stat().st_size > MAX_BYTES:
            raise BrokenFile(path, 1, f"the file is larger than {MAX_BYTES:,} bytes")
        text = decode(path.read_bytes())
    except OSError as error:
        raise BrokenFile(path, 1, error.strerror or str(error)) from error
    if "\0" in text:
        raise BrokenFile(path, 1, "this is not a text file")
    return text


def _opening_fence(lines: list[str]) -> int | None:
    """Where the front matter starts. Below a title, only a block that names or describes the file counts."""
    written = [n for n, line in enumerate(lines) if line.strip()]
    for place, n in enumerate(written[:_TITLE_LINES]):
        if _FENCE.fullmatch(lines[n]):
            below = (lines[m].strip() for m in written[place + 1 :])
            first = next((line for line in below if not line.startswith("#")), "")
            if place == 0 and _FENCE.fullmatch(first):  # it is empty
                return n
            key = _KEY.match(first)
            return n if key and (place == 0 or key[1].lower() in ("name", "description")) else None
    return None


def _parse(lines: list[str], path: Path, first_line: int) -> Fields:
    """What is not valid YAML as a whole is read field by field, so that a sentence may hold a colon."""
    if (fields := _yaml_mapping("\n".join(lines))) is not None:
        return fields
    starts = [n for n, line in enumerate(lines) if _KEY.match(line)]
    loose: Fields = {}
    for start, end in pairwise([*starts, len(lines)]):
        entry = "\n".join(lines[start:end])
        key, value = (part.strip() for part in entry.split(":", 1))
        if (field := _yaml_mapping(entry)) is not None:
            loose |= field
        elif _OPEN_VALUE.fullmatch(value):
            raise BrokenFile(path, first_line + start, f"the {value[0]} in `{key}` is never closed")
        elif not lines[start].split(":", 1)[1].strip() and key.lower() != "description":
            raise BrokenFile(path, first_line + start, f"the lines under `{key}` are not valid YAML")
        else:
            loose[key] = " ".join(value.split())
    return loose


def _yaml_mapping(text: str) -> Fields | None:
    import yaml

    try:
        # An alias lets a few lines stand for gigabytes, and front matter has no use for one.
        events = cast(Any, yaml).parse(text, yaml.CSafeLoader) if "*" in text else ()
        if any(isinstance(event, yaml.AliasEvent) for event in events):
            return None
        value = yaml.load(text, yaml.CSafeLoader)
    except Exception:  # a wrong date or tag raises whatever its Python type does
        return None
    return cast(Fields, value) if isinstance(value, dict) else None


def _usual_case(key: str) -> str:
    """`Name` and `NAME` are `name`, but `maxTurns` stays."""
    return key.lower() if key[:1].isupper() else key
