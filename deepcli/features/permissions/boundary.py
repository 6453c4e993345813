"""The policy, drawn as the lists of paths that a sandbox can enforce."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from deepcli.backends.sandbox import Boundary
from deepcli.features.permissions.files import READS
from deepcli.features.permissions.places import Places, real, within
from deepcli.features.permissions.rulebook import RuleBook
from deepcli.features.permissions.rules import WRITE_TOOLS, anchored
from deepcli.features.permissions.survey import Findings

_RESERVED = (".git", ".deep", ".claude", ".mcp.json")
"""All of `.deep`, or a command could put a folder with another `config.toml` in its place."""


def draw(places: Places, rules: RuleBook, found: Findings) -> Boundary:
    secrets = [*places.secrets_outside, *found.hidden]
    hidden = [path for path in secrets if os.path.exists(path) and not within(path, places.exposed)]
    hidden += [path for path in _named_by(rules, READS, places) if not places.is_inside(path) and os.path.exists(path)]
    unwritable = [path for path in _named_by(rules, WRITE_TOOLS, places) if os.path.isdir(path.parent)]
    reserved = [*(real(places.root / name) for name in _RESERVED), *unwritable]
    protected = [path for path in (*places.protected, *found.protected) if os.path.exists(path)]
    return Boundary(
        project=places.folders,
        readable=[path for path in (*places.readable, *places.exposed) if os.path.exists(path)],
        protected=[path for path in protected if places.is_inside(path)],
        reserved=[path for path in reserved if places.is_inside(path)],
        hidden=hidden,
    )


def _named_by(rules: RuleBook, tools: tuple[str, ...], places: Places) -> Iterator[Path]:
    """The paths that rules spell out. Globs within the project are left to the survey."""
    for pattern in rules.guarded_paths(tools):
        start, rest = anchored(pattern, places.root)
        if rest in ("", "**"):
            yield start
        elif not places.is_inside(start) and "**" not in rest:
            yield from (real(start / name) for name in glob.glob(rest, root_dir=start, include_hidden=True))
