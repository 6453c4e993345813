"""The tasks of a batch, from JSON Lines or from a template. All are checked before any starts."""

import glob
import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path, PurePosixPath

from deepcli.errors import UsageError
from deepcli.text import decode, encodable

MAX_BYTES = 100_000_000
_PROBLEMS_SHOWN = 10
_EXAMPLE = '{"id": "a", "prompt": "…"}'


@dataclass(frozen=True)
class Task:
    id: str
    prompt: str

    @property
    def name(self) -> str:
        """For its files: the id, if that is safe as a name."""
        safe = re.sub(r"[^\w.-]+", "-", self.id, flags=re.ASCII).strip(".-")[:80]
        return safe if safe == self.id else f"{safe or 'task'}-{sha256(self.id.encode()).hexdigest()[:8]}"


def read_text(file: Path) -> str:
    try:
        with file.open("rb") as opened:
            data = opened.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from error
    if len(data) > MAX_BYTES:
        raise UsageError(f"{file} is over 100 MB. Split it into several batches.")
    return decode(data)


def from_lines(file: Path) -> list[Task]:
    """Blank lines, and those that start with `#`, are skipped."""
    tasks: list[Task] = []
    problems: list[str] = []
    first_use: dict[str, int] = {}
    for number, line in enumerate(re.split(r"[\r\n]", read_text(file)), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        try:
            tasks.append(task := _parse(line))
            if (earlier := first_use.setdefault(task.name.lower(), number)) != number:
                raise ValueError(f"the id {task.id!r} is taken by line {earlier}")
        except ValueError as error:
            problems.append(f"{file}, line {number}: {error}")
    if problems:
        more = [f"... and {len(problems) - _PROBLEMS_SHOWN} more"] if len(problems) > _PROBLEMS_SHOWN else []
        advice = f"Nothing was started. Each line is like {_EXAMPLE}; a template needs --glob."
        raise UsageError("\n".join([*problems[:_PROBLEMS_SHOWN], *more, advice]))
    if not tasks:
        raise UsageError(f"{file} has no tasks. Give one a line, as in {_EXAMPLE}.")
    return tasks


def from_template(template: str, pattern: str, folder: Path, committed: Iterable[str]) -> list[Task]:
    """A task for each match of `pattern` in `folder` that is, or holds, one of the `committed` files."""
    if "{path}" not in template:
        raise UsageError("The template has no {path}, so all tasks would be the same. Put it where the match goes.")
    known = {str(path) for file in map(PurePosixPath, committed) for path in (file, *file.parents)}
    found = glob.glob(pattern, root_dir=folder, recursive=True)
    if not (paths := sorted(known & {os.path.relpath(folder / match, folder) for match in found})):
        raise UsageError(f"--glob {pattern!r} matches nothing that is committed in {folder}.")
    return [Task(path, template.strip().replace("{path}", path)) for path in map(encodable, paths)]


def _parse(line: str) -> Task:
    try:
        fields = json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON ({error.msg}, at column {error.colno})") from None
    except RecursionError:
        raise ValueError("nested too deeply") from None
    match fields:
        case {"id": str() | int() as id, "prompt": str(prompt)} if type(id) is not bool and str(id).strip():
            if not prompt.strip():
                raise ValueError('"prompt" is empty')
            return Task(encodable(str(id)), encodable(prompt))
        case {"prompt": str()}:
            raise ValueError('"id" must be a text or a whole number')
        case dict():
            raise ValueError('"prompt" must be a text')
        case _:
            raise ValueError("not a JSON object")
