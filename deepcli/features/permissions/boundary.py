"""The policy, drawn as the lists of paths that a sandbox can enforce."""

import glob
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from deepcli.backends.shell.sandbox import Boundary
from deepcli.features.permissions.files import READS
from deepcli.features.permissions.places import Places, real, within
from deepcli.features.permissions.rulebook import RuleBook
from deepcli.features.permissions.rules import WRITE_TOOLS, anchored
from deepcli.features.permissions.survey import RESERVED, Findings

MAX_LINKS_IN_A_ROW = 8


def draw(places: Places, rules: RuleBook, found: Findings, *, writable: bool) -> Boundary:
    hidden = [path for path in _existing(*places.secrets_outside, *found.hidden) if not within(path, places.exposed)]
    hidden += [path for path in _existing(*_named_by(rules, READS, places)) if not places.is_inside(path)]
    boundary = Boundary(tuple(places.folders), _existing(*places.readable, *places.exposed), tuple(hidden))
    if not writable:
        return boundary
    unwritable = [path for path in _named_by(rules, WRITE_TOOLS, places) if os.path.isdir(path.parent)]
    reserved = tuple(filter(places.is_inside, [*(real(places.root / name) for name in RESERVED), *unwritable]))
    protected = tuple(filter(places.is_inside, _existing(*places.protected, *map(real, found.protected))))
    links = filter(os.path.islink, [*places.protected_names, *found.protected])
    steps = {step for link in links for step in _way_to(link) if places.is_inside(step.parent)}
    fixed = [step for step in steps if os.path.lexists(step) and not within(step, [*protected, *reserved, *hidden])]
    return replace(boundary, protected=protected, reserved=reserved, fixed=tuple(sorted(fixed)))


def _existing(*paths: Path) -> tuple[Path, ...]:
    return tuple(path for path in paths if os.access(path, os.F_OK))


def _way_to(path: Path, links_left: int = MAX_LINKS_IN_A_ROW) -> Iterator[Path]:
    """Every folder and link that is passed in resolving `path`."""
    for named in (path, *path.parents):
        step = Path(os.path.normpath(real(named.parent) / named.name))
        yield step
        if links_left and os.path.islink(step):
            yield from _way_to(step.parent / step.readlink(), links_left - 1)


def _named_by(rules: RuleBook, tools: tuple[str, ...], places: Places) -> Iterator[Path]:
    """The paths that rules spell out. Globs within the project are left to the survey."""
    for pattern in rules.guarded_paths(tools):
        start, rest = anchored(pattern, places.root)
        if rest in ("", "**"):
            yield start
        elif not places.is_inside(start) and "**" not in rest:
            yield from (real(start / name) for name in glob.glob(rest, root_dir=start, include_hidden=True))
