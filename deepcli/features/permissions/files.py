"""The verdict on reading or writing one path, whether a tool or a command does it."""

import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from deepcli.features.permissions.places import Places, has_secret_name, real
from deepcli.features.permissions.rulebook import RuleBook, on_path
from deepcli.features.permissions.rules import WRITE_TOOLS, Rule, anchored, path_rule
from deepcli.features.permissions.verdict import Verdict, strictest

READS = ("read_file",)


@dataclass
class FileJudge:
    """Paths are absolute, and as they were named: a link has to pass by its own name and by its target's."""

    places: Places
    rules: RuleBook

    def read(self, named: Path, tool: str = "", *, contents: bool = True, outside: bool = True) -> Verdict:
        """`contents` is off for a look at names alone, and `outside` where leaving the project is no concern."""
        path, places = real(named), self.places
        found = list(self.rules.objections(on_path(tool, READS, (path, named), places.root)))
        if contents and (places.is_secret(path) or has_secret_name(named)):
            found += self._guard(tool, READS, path, "holds secrets", places.is_secret)
        elif outside and not places.is_inside(path) and not places.is_readable(path):
            found += self._guard(tool, READS, path, "is outside the project", None)
        return strictest(found)

    def write(self, named: Path, tool: str = "", *, outside: bool = True) -> Verdict:
        path, places = real(named), self.places
        found = list(self.rules.objections(on_path(tool, (*WRITE_TOOLS, *READS), (path, named), places.root)))
        if places.runs_later(path) or places.runs_later(Path(os.path.normpath(named))):
            found += self._guard(tool, WRITE_TOOLS, path, "can make code run later", places.runs_later)
        elif places.is_secret(path) and (os.path.exists(path) or not places.is_inside(path)):
            found += self._guard(tool, WRITE_TOOLS, path, "holds secrets", places.is_secret)
        elif outside and not places.is_inside(path):
            found += self._guard(tool, WRITE_TOOLS, path, "is outside the project", None)
        return strictest(found)

    def allowed(self, tool: str, path: Path) -> bool:
        return self.rules.allows(on_path(tool, WRITE_TOOLS, [real(path)], self.places.root))

    def _guard(
        self, tool: str, kin: tuple[str, ...], path: Path, problem: str, is_such: Callable[[Path], bool] | None
    ) -> list[Verdict]:
        """A question that only a rule which spells out such a path lifts: `read_file(.env)`, not `read_file(**)`."""
        root = self.places.root
        covers = on_path(tool, kin, [path], root)

        def lifts(rule: Rule) -> bool:
            if not rule.pattern or not covers(rule):
                return False
            start, rest = anchored(rule.pattern, root)
            return is_such is None or is_such(start / rest.replace("*", "x")) or start == path

        if self.rules.allows(lifts):
            return []
        folder = path if os.path.isdir(path) else path.parent
        flags = () if is_such or not os.path.isdir(folder) else (f"--add-dir {shlex.quote(str(folder))}",)
        reason = f"{self.places.shown(path)} {problem}."
        return [Verdict("ask", reason, always=(path_rule(kin[0], path, root),), flags=flags)]
