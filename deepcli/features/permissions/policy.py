"""One conversation's permissions: its mode, its rules and its folders."""

import asyncio
import os
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from deepcli.backends.shell.linux import Bubblewrap
from deepcli.backends.shell.macos import Seatbelt
from deepcli.backends.shell.sandbox import Boundary, Sandbox
from deepcli.effects import Effect
from deepcli.errors import UsageError
from deepcli.events import Mode
from deepcli.features.permissions import boundary
from deepcli.features.permissions.commands import CommandJudge
from deepcli.features.permissions.files import FileJudge
from deepcli.features.permissions.places import Places, real, within
from deepcli.features.permissions.rulebook import RuleBook
from deepcli.features.permissions.rules import Rule, parse_rule, path_rule
from deepcli.features.permissions.survey import Survey
from deepcli.features.permissions.verdict import PLAN_MODE, READ_ONLY, RUN, Verdict, strictest

SANDBOX: type[Sandbox] = {"darwin": Seatbelt}.get(sys.platform, Bubblewrap)


class Policy:
    """A permission mode, rules and the project's folders, with the sandbox that enforces them on commands.

    Put it in `deps.shared`, and `Permissions` holds every call of the agent and its subagents to it.
    """

    def __init__(
        self,
        root: Path | str,
        *,
        cwd: Path | None = None,
        mode: Mode = "edit",
        allow: Iterable[str] = (),
        ask: Iterable[str] = (),
        deny: Iterable[str] = (),
        add_dirs: Iterable[Path | str] = (),
        expose_files: Iterable[Path | str] = (),
        sandbox: bool = True,
        expose_env: Collection[str] = (),
        on_always: Callable[[str], None] | None = None,
    ) -> None:
        self.places = Places(Path(root), add_dirs, expose_files)
        self.cwd = real(cwd or root)
        self.rules = RuleBook(allow, ask, deny)
        self.files = FileJudge(self.places, self.rules)
        self.survey = Survey(self.places, self.rules)
        self.sandbox = SANDBOX(self.places.root, self.boundary, expose_env) if sandbox else None
        """To be given to the backend's `LocalShell`. `None` if the user has chosen to do without."""
        self.asking = asyncio.Lock()
        """Held during a question, whose answer may settle those that wait."""
        self.mode_after_plan: Mode = "edit"
        self._mode: Mode = mode
        self._on_always = on_always

    @property
    def mode(self) -> Mode:
        return self._mode

    @mode.setter
    def mode(self, mode: Mode) -> None:
        if mode == "plan" and self._mode != "plan":
            self.mode_after_plan = self._mode
        self._mode = mode

    @property
    def has_sandbox(self) -> bool:
        return self.sandbox is not None and not self.sandbox.problem

    def judge(
        self, tool: str, effect: Effect, args: Mapping[str, Any], *, read_only: bool = False, vouched: bool = False
    ) -> Verdict:
        """`read_only` holds the call to plan mode. A call that a hook has `vouched` for counts as allowed by a rule."""
        verdict = self._judge(tool, effect, args, "plan" if read_only else self.mode, vouched)
        return READ_ONLY if read_only and verdict == PLAN_MODE else verdict

    def _judge(self, tool: str, effect: Effect, args: Mapping[str, Any], mode: Mode, vouched: bool) -> Verdict:
        if effect.kind == "command":
            out = bool(args.get("unsandboxed"))
            return CommandJudge(self, effect.subject, mode, unsandboxed=out, vouched=vouched).verdict()
        if effect.kind not in ("read", "write"):
            return self._judge_by_name(tool, effect, mode, vouched)
        if "\0" in effect.subject:
            return Verdict("refuse", "A path cannot hold a NUL character.")
        path = self._absolute(effect.subject)
        if effect.kind == "read":
            return self.files.read(path, tool, contents=tool not in ("ls", "glob"))
        verdicts = [self.files.write(path, tool), PLAN_MODE if mode == "plan" else RUN]
        if mode == "ask" and not vouched and not self.files.allowed(tool, path):
            rule = path_rule("write_file", real(path), self.places.root)
            verdicts.append(
                Verdict("ask", "Edits ask in this mode.", always=(rule,), flags=("--permission-mode edit",))
            )
        return strictest(verdicts)

    def may_read(self, path: Path | str, granted: Path | None = None) -> bool:
        """Whether the agent may read `path` without asking. What is in the folder `granted` counts as inside."""
        named = self._absolute(path)
        return self.files.read(named, outside=not (granted and within(real(named), [granted]))).action == "run"

    def may_attach(self, path: Path | str) -> bool:
        """Whether a file that the user named may be sent: from anywhere, unless it is a secret or a rule guards it."""
        return self.files.read(self._absolute(path), outside=False).action == "run"

    def would_run(self, command: str) -> bool:
        return self.judge("execute", Effect("command", command, command), {}).action == "run"

    def names_host(self, host: str) -> bool:
        """Whether an allow rule names this very host, and not by a wildcard."""
        return self.rules.allows(lambda rule: rule.names("web_fetch") and rule.pattern.lower() == host.lower())

    def add_readable(self, folder: Path | str) -> None:
        if (path := real(folder)) not in self.places.readable:
            self.places.readable.append(path)

    def lend(self, rules: Iterable[str]) -> None:
        """Allow rules that last until the next loan, such as a slash command's. Unreadable ones are dropped."""
        self.rules.lent = []
        for text in rules:
            with suppress(UsageError):
                self.rules.lent.append(parse_rule(text))

    def allow_always(self, rules: Iterable[str]) -> None:
        for text in rules:
            self.rules.add("allow", text)
            if self._on_always:
                self._on_always(text)

    async def boundary(self, writable: bool) -> Boundary:
        found = self.survey.current() if self.survey.is_quick else await asyncio.to_thread(self.survey.current)
        return boundary.draw(self.places, self.rules, found, writable=writable)

    def _judge_by_name(self, tool: str, effect: Effect, mode: Mode, vouched: bool) -> Verdict:
        name = _host(effect.subject) if effect.kind == "network" else effect.subject

        def bears(rule: Rule) -> bool:
            return rule.names(tool) and rule.covers_name(name)

        verdicts = list(self.rules.objections(bears))
        if mode == "plan" and effect.kind in ("external", "unknown"):
            verdicts.append(PLAN_MODE)
        elif effect.kind not in ("none", "unknown") and not vouched and not self.rules.allows(bears):
            if effect.kind == "network":
                always = (f"{tool}({name})",) if name and not set(name) & set("*?[") else ()
                verdicts.append(Verdict("ask", f"{name or 'This address'} has not been allowed yet.", always=always))
            else:
                verdicts.append(Verdict("ask", f"{tool} has not been allowed yet.", always=(tool,)))
        return strictest(verdicts)

    def _absolute(self, path: Path | str) -> Path:
        return self.cwd / os.path.expanduser(path)


def _host(url: str) -> str:
    try:
        return (urlsplit(url if "://" in url else f"//{url}").hostname or "").rstrip(".")
    except ValueError:
        return ""
