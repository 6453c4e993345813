"""The policy's answer about one call."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from deepcli.effects import Confinement


@dataclass(frozen=True)
class Verdict:
    action: Literal["run", "ask", "refuse"]
    reason: str = ""
    confinement: Confinement = "none"
    """How a command runs: at once or, after a question, if the user agrees."""
    always: tuple[str, ...] = ()
    """The allow rules that would settle the question for good."""
    flags: tuple[str, ...] = ()
    """What else on the command line would settle it."""

    @property
    def flag(self) -> str:
        return " ".join(self.flags or allow_flags(self.always))


RUN = Verdict("run")
PLAN_MODE = Verdict("refuse", "Plan mode is on: only reading, and commands that provably only read, may run.")
READ_ONLY = Verdict("refuse", "This agent may only read, and run commands that provably only read.")


def allow_flags(rules: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"--allow {shlex.quote(rule)}" for rule in rules)


def strictest(verdicts: Sequence[Verdict]) -> Verdict:
    """The first refusal, or else all the questions as one, or else leave to run."""
    if refusal := next((verdict for verdict in verdicts if verdict.action == "refuse"), None):
        return refusal
    if not (questions := [verdict for verdict in verdicts if verdict.action == "ask"]):
        return RUN
    reasons = list(dict.fromkeys(question.reason for question in questions))
    rules = dict.fromkeys(rule for question in questions for rule in question.always)
    flags = dict.fromkeys(flag for question in questions for flag in question.flags or allow_flags(question.always))
    always = tuple(rules) if all(question.always for question in questions) else ()
    return Verdict("ask", " ".join(reasons[:3]), always=always, flags=tuple(flags))
