"""The questions that every mode puts to a command, about the files that it names."""

import os
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from deepcli import undo
from deepcli.features.permissions import programs, searches
from deepcli.features.permissions.places import real, within
from deepcli.features.permissions.readers import looks_at, only_reads
from deepcli.features.permissions.rules import parse_rule, path_rule
from deepcli.features.permissions.script import Part, Script
from deepcli.features.permissions.verdict import RUN, Verdict, allow_flags
from deepcli.undo.limits import holds_large_file

if TYPE_CHECKING:
    from deepcli.features.permissions.policy import Policy

_DEVICES = [Path("/dev", name) for name in ("null", "zero", "random", "urandom", "stdin", "stdout", "stderr", "fd")]


class Guards:
    """Where a method's `part` is `None`, no one command is the cause, and only a rule on the file can allow it."""

    def __init__(self, policy: "Policy", *, confined: bool, can_be_let_out: bool) -> None:
        self.policy, self.confined, self.can_be_let_out = policy, confined, can_be_let_out
        self.rules, self.places, self.files = policy.rules, policy.places, policy.files

    def verdicts(self, script: Script) -> Iterator[Verdict]:
        for path in script.reads:
            yield self._reading(path, None, outside=self._leaves(path))
        for path in script.writes:
            yield self._writing(path, None)
            yield self._losing([path], None)
        for part in script.parts:
            yield from self._of_part(part)
        yield self._losing(filter(holds_large_file, programs.files_left_to_the_unknown(script)), None)

    def _of_part(self, part: Part) -> Iterator[Verdict]:
        sees, paths = looks_at(part)
        targets = programs.targets(part)
        for path in sorted({*paths} - {*targets.changed}):
            if os.path.lexists(path) or os.path.exists(real(path)) or part.program == "git":
                outside = (
                    programs.handles_files(part) and os.path.exists(real(path)) and self._leaves(path, reading=True)
                )
                exposed = not only_reads(part) and within(real(path), self.places.exposed)
                yield self._reading(path, part, contents=sees == "contents" and not exposed, outside=outside)
        for path in targets.changed:
            yield self._writing(path, part)
        yield self._losing(targets.lost, part)
        yield self._searching(part)

    def _reading(self, path: Path, part: Part | None, *, contents: bool = True, outside: bool) -> Verdict:
        verdict = self.files.read(path, contents=contents, outside=outside)
        return self._on_file(verdict, path, part, sandbox_stops_it=contents and self.places.is_secret(real(path)))

    def _writing(self, path: Path, part: Part | None) -> Verdict:
        return self._on_file(self.files.write(path, outside=self._leaves(path)), path, part, sandbox_stops_it=True)

    def _on_file(self, verdict: Verdict, path: Path, part: Part | None, *, sandbox_stops_it: bool) -> Verdict:
        """The sandbox hides and protects files whatever a rule on a path says, so the way out is to leave it."""
        if verdict.action != "ask" or not verdict.always:
            return verdict
        is_as_named = real(path) == Path(os.path.normpath(path))  # Else a link may lead where no rule meant it to.
        if part and is_as_named and self._spelled_out(part):
            return RUN
        if not sandbox_stops_it or not self.policy.has_sandbox:
            return verdict
        adds_a_folder = verdict.flags != allow_flags(verdict.always)
        if part and is_as_named and self.can_be_let_out:
            rule = f"unsandboxed({shlex.join(part.words)})"
            return replace(verdict, always=(rule,), flags=verdict.flags if adds_a_folder else ())
        bare = () if adds_a_folder else ("--permission-mode auto", "--no-sandbox")
        return replace(verdict, always=(), flags=(*verdict.flags, *bare))

    def _searching(self, part: Part) -> Verdict:
        finds = searches.finder(part, sandboxed=self.confined)
        secret = finds and next(filter(finds, self.policy.survey.current().hidden), None)
        if not secret or self._spelled_out(part):
            return RUN
        tool = "unsandboxed" if self.policy.has_sandbox and not self.confined else "execute"
        reason = f"It may print from {self.places.shown(secret)}, which holds secrets."
        return Verdict("ask", reason, always=(f"{tool}({shlex.join(part.words)})",))

    def _losing(self, paths: Iterable[Path], part: Part | None) -> Verdict:
        if part and self._spelled_out(part):
            return RUN
        for named in paths:
            is_unlinked = part and part.program in ("rm", "mv") and os.path.islink(named)
            if is_unlinked or not self._is_left_out(path := real(named)):
                continue
            rule = f"execute({shlex.join(part.words)})" if part else path_rule("write_file", path, self.places.root)
            if ("allow", parse_rule(rule)) not in self.rules:
                reason = f"It may delete or overwrite what undo cannot bring back, in {self.places.shown(path)}."
                return Verdict("ask", reason, always=(rule,))
        return RUN

    def _is_left_out(self, path: Path) -> bool:
        folder = next((folder for folder in self.places.folders if path.is_relative_to(folder)), None)
        return folder is not None and undo.left_out(path, self.places.root, folder)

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
