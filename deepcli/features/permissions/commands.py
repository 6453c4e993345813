"""The verdict on a command: whether it runs, and how confined."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from deepcli import undo
from deepcli.effects import Confinement
from deepcli.events import Mode
from deepcli.features.permissions import git, programs
from deepcli.features.permissions.places import real, within
from deepcli.features.permissions.readers import essence, looks_at, only_reads, searches_folders
from deepcli.features.permissions.rules import Rule, parse_rule, path_rule
from deepcli.features.permissions.script import Part, parse
from deepcli.features.permissions.verdict import PLAN_MODE, Verdict, strictest
from deepcli.undo.limits import is_rebuildable

if TYPE_CHECKING:
    from deepcli.features.permissions.policy import Policy

_DEVICES = [Path("/dev", name) for name in ("null", "zero", "random", "urandom", "stdin", "stdout", "stderr", "fd")]


class CommandJudge:
    def __init__(self, policy: "Policy", command: str, mode: Mode, *, unsandboxed: bool, vouched: bool) -> None:
        self.policy, self.mode, self.vouched = policy, mode, vouched
        self.rules, self.places, self.files = policy.rules, policy.places, policy.files
        self.script = parse(command, policy.cwd)
        self.everything = programs.unfolded(self.script)
        self.acting = [part for part in self.script.parts if not only_reads(part)]
        self.beyond_rules = self.script.opaque or ("a redirection to a file" if self.script.writes else "")
        self.read_only = not self.acting and not self.beyond_rules
        self.wants_out = unsandboxed
        self.let_out = mode != "plan" and self._rules_let_it_out()

    def verdict(self) -> Verdict:
        objections = list(self.rules.objections(self._catches))
        if self.mode == "plan" and (self.wants_out or not self.read_only or self._may_write_regardless()):
            return strictest([*objections, PLAN_MODE])
        verdict = strictest([*objections, *self._guards(), *self._leave()])
        if verdict.action == "run":
            return replace(verdict, confinement=self._confinement())
        if self.mode == "plan" and any(map(self._git_may_write, self.script.parts)):
            return replace(verdict, confinement="read_only")
        stays_in = any(rule.names("unsandboxed") and self._matches(rule) for rule in self.rules.lists["deny"])
        return replace(verdict, confinement=self._confinement()) if stays_in else verdict

    @cached_property
    def confined(self) -> bool:
        return not self.let_out and not self.wants_out and self.policy.has_sandbox

    @cached_property
    def unsafe_bare(self) -> list[Part]:
        """The read-only parts that are harmless only in the sandbox."""
        readers = (essence(part) for part in self.script.parts if part not in self.acting)
        return [part for part in readers if self._git_may_write(part) or self._may_find_secrets(part)]

    def _may_write_regardless(self) -> bool:
        return not self.confined and any(map(self._git_may_write, self.script.parts))

    def _confinement(self) -> Confinement:
        if self.confined:
            return "read_only" if self.read_only else "project"
        return "read_only" if self.read_only and not self.policy.has_sandbox and not self.unsafe_bare else "none"

    def _rules_let_it_out(self) -> bool:
        needing = self.acting or self.script.parts
        named = bool(needing) and all(self._allowed(part, "unsandboxed") for part in needing)
        return named and not self.beyond_rules and all(self._allowed(part, "unsandboxed") for part in self.unsafe_bare)

    def _leave(self) -> Iterator[Verdict]:
        """The questions that the mode puts, and that allow rules answer."""
        if self.let_out:
            return
        if self.wants_out and self.policy.has_sandbox:
            parts = [*self.acting, *self.unsafe_bare] or self.script.parts
            yield self._question("It would run outside the sandbox.", parts, "unsandboxed")
            return
        if self.vouched or (self.mode == "auto" and (self.confined or self.policy.sandbox is None)):
            return
        doubtful = self.acting if self.confined else [*self.acting, *self.unsafe_bare]
        parts = [part for part in doubtful if not self._allowed(part, "execute", "unsandboxed")]
        if self.beyond_rules:
            yield self._question(f"It has {self.beyond_rules}.", parts)
        elif parts:
            lacking = "" if self.confined else ", and there is no sandbox"
            yield self._question(f"{parts[0].program} is not known to be harmless{lacking}.", parts)

    def _question(self, reason: str, parts: list[Part], tool: str = "") -> Verdict:
        rules = [programs.narrowest_rule(part) or "" for part in parts]
        if all(rules) and not self.beyond_rules:
            if tool or any(rule.startswith("unsandboxed") for rule in rules):  # They run in one shell, so all or none.
                rules = [programs.narrowest_rule(part) or "" for part in (*self.acting, *self.unsafe_bare, *parts)]
                rules = [f"unsandboxed({rule.partition('(')[2]}" for rule in rules if rule]
            return Verdict("ask", reason, always=tuple(dict.fromkeys(rules)))
        flags = ["--permission-mode auto"] * (self.mode != "auto") + ["--no-sandbox"] * (not self.confined)
        return Verdict("ask", reason, flags=tuple(flags))

    def _guards(self) -> Iterator[Verdict]:
        """The questions that every mode puts, about the files that the command names."""
        for path in self.everything.reads:
            yield self._on_file(self.files.read(path, outside=self._leaves(path)))
        for path in self.everything.writes:
            yield self._on_file(self.files.write(path, outside=self._leaves(path)))
            yield from self._unrecoverable([path], None)
        for part in self.everything.parts:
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
        if part is None or self.beyond_rules or self.mode == "plan":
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
        private = self.confined and self.policy.sandbox is not None and self.policy.sandbox.is_private(target)
        return not private or within(target, [self.places.home]) or (reading and target != Path("/tmp"))

    def _catches(self, rule: Rule) -> bool:
        return (rule.names("execute") or (rule.names("unsandboxed") and not self.confined)) and self._matches(rule)

    def _matches(self, rule: Rule) -> bool:
        spellings = (words for part in self.everything.parts for words in programs.spellings(part))
        return not rule.words or any(map(rule.catches_command, spellings))

    def _allowed(self, part: Part, *tools: str) -> bool:
        forms = [(*form.variables, *form.words) for form in (part, essence(part))]
        return self.rules.allows(lambda rule: any(map(rule.names, tools)) and any(map(rule.covers_command, forms)))

    def _spelled_out(self, part: Part) -> bool:
        """An allow rule has every word of it, and so was written with its files in mind."""
        return len(part.words) > 1 and self.rules.allows(lambda rule: rule.words == part.words)

    def _git_may_write(self, part: Part) -> bool:
        part = essence(part)
        return part.program == "git" and git.may_run_programs(part.cwd / git.git_call(part.argv[1:]).folder)

    def _may_find_secrets(self, part: Part) -> bool:
        if (reach := searches_folders(part)) == "no":
            return False
        folders = [real(path) for path in looks_at(part)[1]] or [real(part.cwd)]
        hidden = (path for path in self.policy.survey.current().hidden if within(path, folders))
        return any(reach == "all files" or not path.name.startswith(".") for path in hidden)
