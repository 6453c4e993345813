"""Which folders' context files apply."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path

from deepcli.backends import BackendProtocol
from deepcli.backends.shell.git import git_folders
from deepcli.effects import Effect
from deepcli.features.files.waiting import is_nearby

_WORD = re.compile(r""""[^"]*"|'[^']*'|[^\s;&|()<>='"]+""")
_MAX_WORDS = 30


def repository_of(project: Path) -> Path:
    """A project may be one package of a repository. A repository of the whole home folder does not count."""
    return next((top for top in git_folders(project)[:1] if not Path.home().resolve().is_relative_to(top)), project)


def folders_of(effect: Effect, backend: BackendProtocol, top: Path) -> Iterator[Path]:
    """Each folder below `top` on the way to what the call names, the outermost first."""
    paths = [effect.subject] if effect.kind in ("read", "write") else []
    if effect.kind == "command" and is_nearby(backend):  # elsewhere, each word would cost a round trip
        paths += _paths_in(effect.subject)
    for path in paths:
        with suppress(OSError):
            target = backend.resolve(path)
            for folder in reversed([target, *target.parents]):
                if top in folder.parents and backend.stat(folder).kind == "folder":
                    yield folder


def _paths_in(command: str) -> Iterator[str]:
    """The words that may be paths, as in `cd app && pytest tests/unit`. A wrong guess only brings more context."""
    words = (word[0].strip("\"'") for word in islice(_WORD.finditer(command), _MAX_WORDS))
    here = "."
    for before, word in pairwise(["", *words]):
        if not word.startswith("-"):
            yield (path := posixpath.join(here, word))
            here = path if before == "cd" else here
