"""The verdict on a command: whether it runs, and how confined."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from deepcli.effects import Confinement
from deepcli.events import Mode
from deepcli.features.permissions import git, programs
from deepcli.features.permissions.guards import Guards
from deepcli.features.permissions.readers import essence, only_reads
from deepcli.features.permissions.rules import Rule
from deepcli.features.permissions.script import Part, parse
from deepcli.features.permissions.verdict import PLAN_MODE, Verdict, allow_flags, strictest

if TYPE_CHECKING:
    from deepcli.features.permissions.policy import Policy


class CommandJudge:
    """A part is `acting` unless it provably only reads. The whole is `let_out` if rules free it of the sandbox."""

    def __init__(self, policy: "Policy", command: str, mode: Mode, *, unsandboxed: bool, vouched: bool) -> None:
        self.policy, self.mode, self.vouched = policy, mode, vouched
        self.rules = policy.rules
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
        guards = Guards(
            self.policy, confined=self.confined, can_be_let_out=self.mode != "plan" and not self.beyond_rules
        )
        verdict = strictest([*objections, *guards.verdicts(self.everything), *self._questions_of_the_mode()])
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
        return [essence(part) for part in self.script.parts if only_reads(part) and self._git_may_write(part)]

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

    def _questions_of_the_mode(self) -> Iterator[Verdict]:
        """Those that allow rules answer."""
        if self.let_out:
            return
        if self.wants_out and self.policy.has_sandbox:
            parts = [*self.acting, *self.unsafe_bare] or self.script.parts
            yield self._question("It would run outside the sandbox.", parts)
            return
        if self.vouched or (self.mode == "auto" and (self.confined or self.policy.sandbox is None)):
            return
        doubtful = self.acting if self.confined else [*self.acting, *self.unsafe_bare]
        parts = [part for part in doubtful if not self._allowed(part, "execute", "unsandboxed")]
        if self.beyond_rules:
            yield self._question(f"It has {self.beyond_rules}.", parts)
        elif parts:
            yield self._question(f"{parts[0].program} is not known to be read-only.", parts)

    def _question(self, reason: str, parts: list[Part]) -> Verdict:
        if self.mode == "auto" and not self.policy.has_sandbox:
            reason += " There is no sandbox: `deep doctor` says how to get one, and --no-sandbox does without."
        out = self.policy.has_sandbox and (self.wants_out or any(map(programs.cannot_work_in_sandbox, parts)))
        if out:  # The parts run in one shell, so all of them have to be let out.
            parts = [*self.acting, *self.unsafe_bare] or parts
        prefixes = [programs.narrowest_prefix(part) for part in parts]
        if self.beyond_rules or not all(prefixes):
            flags = ["--permission-mode auto"] * (self.mode != "auto") + ["--no-sandbox"] * (out or not self.confined)
            return Verdict("ask", reason, flags=tuple(flags))
        rules = tuple(dict.fromkeys(f"{'unsandboxed' if out else 'execute'}({prefix})" for prefix in prefixes))
        too_wide = out and not self.wants_out and not all(map(programs.cannot_work_in_sandbox, parts))
        return Verdict("ask", reason, always=() if too_wide else rules, flags=allow_flags(rules))

    def _catches(self, rule: Rule) -> bool:
        return (rule.names("execute") or (rule.names("unsandboxed") and not self.confined)) and self._matches(rule)

    def _matches(self, rule: Rule) -> bool:
        spellings = (words for part in self.everything.parts for words in programs.spellings(part))
        return not rule.words or any(map(rule.catches_command, spellings))

    def _allowed(self, part: Part, *tools: str) -> bool:
        forms = [(*form.variables, *form.words) for form in (part, essence(part))]
        return self.rules.allows(lambda rule: any(map(rule.names, tools)) and any(map(rule.covers_command, forms)))

    def _git_may_write(self, part: Part) -> bool:
        part = essence(part)
        return part.program == "git" and git.may_run_programs(part.cwd / git.git_call(part.argv[1:]).folder)
