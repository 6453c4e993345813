"""Which of a project's files a command line runs as code. Those that it only works on may change freely."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

_MAX_BYTES = 1_000_000
"""A larger program is a built one, and reading it would slow every start."""
_PROJECT_VARIABLE = r"\$\{?(?:CLAUDE|DEEP)_PROJECT_DIR(?::-[^}]*)?\}?|\$\(git rev-parse --show-toplevel\)"
_WORD = r"""(?:"[^"]*"|'[^']*'|[^\s"';&|()])+|[;&|(\n]"""
_LAUNCHER = (
    r"-.*|\w+=.*|[\d.]+|run|exec|source|if|then|else|do|!|(?:.*/bin/)?"
    r"(?:python[\d.]*|(?:ba|z|da)?sh|node|deno|bunx?|npx|pnpm|tsx|ruby|perl|php|lua|go|uvx?|poetry|pdm|env|timeout)"
)


def scripts_in(line: str, root: Path) -> Iterator[Path]:
    """`check.py` in `./check.py` or `cd hooks && uv run python check.py`, but not in `black check.py`."""
    folder, program = root, ""
    for written in re.findall(_WORD, re.sub(_PROJECT_VARIABLE, "\0", line)):
        word = re.sub("[\"']", "", written)
        path = folder / word.replace("\0", str(root))
        if written in ";&|(\n":
            program = ""
        elif program == "cd":
            folder = path
        elif not program and not re.fullmatch(_LAUNCHER, word):
            program = word
            if path.is_relative_to(root) and _is_script(path):
                yield path
            elif " " in word:  # the argument of `sh -c`
                yield from scripts_in(word, root)


def _is_script(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK) and path.stat().st_size <= _MAX_BYTES
