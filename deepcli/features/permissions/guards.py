"""The questions that every mode puts to a command, about the files that it names."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from deepcli import undo
from deepcli.features.permissions import programs
from deepcli.features.permissions.places import real, within
from deepcli.features.permissions.readers import looks_at, only_reads
from deepcli.features.permissions.rules import parse_rule, path_rule
from deepcli.features.permissions.script import Part, Script
from deepcli.features.permissions.verdict import Verdict
from deepcli.undo.limits import is_rebuildable

if TYPE_CHECKING:
    from deepcli.features.permissions.policy import Policy

_DEVICES = [Path("/dev", name) for name in ("null", "zero", "random", "urandom", "stdin", "stdout", "stderr", "fd")]


class Guards:
    def __init__(self, policy: "Policy", *, confined: bool, can_be_let_out: bool) -> None:
        self.policy, self.confined, self.can_be_let_out = policy, confined, can_be_let_out
        self.rules, self.places, self.files = policy.rules, policy.places, policy.files

    def verdicts(self, script: Script) -> Iterator[Verdict]:
        for path in script.reads:
            yield self._on_file(self.files.read(path, outside=self._leaves(path)))
        for path in script.writes:
            yield self._on_file(self.files.write(path, outside=self._leaves(path)))
            yield from self._unrecoverable([path], None)
        for part in script.parts:
            sees, paths = looks_at(part)
            targets = programs.targets(part)
            for path in sorted({*paths} - {*targets.changed, *targets.lost}):
                if os.path.lexists(path) or part.program == "git":
                    outside = programs.handles_files(part) and os.path.exists(path) and self._leaves(path, reading=True)
                    exposed = not only_reads(part) and within(real(path), self.places.exposed)
                    verdict = self.files.read(path, contents=sees == "contents" and not exposed, outside=outside)
                    yield self._on_file(verdict, part)
            for path in targets.changed:
                yield self._on_file(self.files.write(path, outside=self._leaves(path)), part)
            yield from self._unrecoverable(targets.lost, part)

    def _on_file(self, verdict: Verdict, part: Part | None = None) -> Verdict:
        """The sandbox hides and protects files whatever a rule on a path says, so the way out is to leave it."""
        if verdict.action != "ask" or verdict.flags or not self.policy.has_sandbox:
            return verdict
        if part is None or not self.can_be_let_out:
            return replace(verdict, always=(), flags=(verdict.flag, "--permission-mode auto", "--no-sandbox"))
        if self._spelled_out(part):
            return Verdict("run")
        return replace(verdict, always=(f"unsandboxed({shlex.join(part.words)})",))

    def _unrecoverable(self, paths: list[Path], part: Part | None) -> Iterator[Verdict]:
        """`part` is `None` for a redirection, which only a rule on the file can allow."""
        if part and self._spelled_out(part):
            return
        for named in paths:
            is_unlinked = part and part.program in ("rm", "mv") and named.is_symlink()
            path = real(named)
            rule = f"execute({shlex.join(part.words)})" if part else path_rule("write_file", path, self.places.root)
            if not is_unlinked and self._is_left_out(path) and ("allow", parse_rule(rule)) not in self.rules:
                reason = f"It may delete or overwrite what undo cannot bring back, in {self.places.shown(path)}."
                yield Verdict("ask", reason, always=(rule,))
                return

    def _is_left_out(self, path: Path) -> bool:
        """Undo watches commands in the project alone, and not in a folder that was added to it."""
        if path.is_relative_to(self.places.root):
            return undo.left_out(path, root=self.places.root)
        return self.places.is_inside(path) and os.path.lexists(path) and not is_rebuildable(bytes(path))

    def _leaves(self, path: Path, *, reading: bool = False) -> bool:
        """False for what is outside the project and yet no one's: a device, or the sandbox's own `/tmp`."""
        if within(Path(os.path.normpath(path)), _DEVICES):
            return False
        target = real(path)
        private = self.confined and self.policy.sandbox and self.policy.sandbox.is_private(target)
        return not private or within(target, [self.places.home]) or (reading and target != Path("/tmp"))

    def _spelled_out(self, part: Part) -> bool:
        """An allow rule has every word of it, and so was written with its files in mind."""
        return len(part.words) > 1 and self.rules.allows(lambda rule: rule.words == part.words)
