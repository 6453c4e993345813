"""/plan and /approvals."""

from typing import TYPE_CHECKING, cast, get_args

from deepcli.app.commands.registry import Command, Outcome, Say, Send
from deepcli.app.settings import remove_rule, store_rule
from deepcli.errors import UsageError
from deepcli.events import Mode
from deepcli.features.permissions.rulebook import RuleList
from deepcli.features.permissions.rules import parse_rule
from deepcli.text import did_you_mean

if TYPE_CHECKING:
    from deepcli.app.session import Session

MODES: dict[Mode, str] = {
    "plan": "nothing is changed",
    "ask": "edits and commands ask",
    "edit": "edits run, commands ask",
    "auto": "edits run, and commands run in the sandbox",
}
_USAGE = "`/approvals allow|ask|deny RULE`, `/approvals remove RULE|NUMBER`, `/approvals plan|ask|edit|auto`"


async def plan(session: "Session", task: str) -> Outcome:
    leaving = session.policy.mode == "plan" and not task
    outcome = _set_mode(session, session.policy.mode_after_plan if leaving else "plan")
    return Send(task) if task else outcome


async def approvals(session: "Session", arguments: str) -> Outcome:
    match arguments.split(maxsplit=1):
        case [] | ["list"]:
            return Say(_overview(session))
        case [mode] | ["mode", mode] if mode in MODES:
            return _set_mode(session, mode)
        case [verb, text] if verb in (*get_args(RuleList), "add"):
            name = cast(RuleList, "allow" if verb == "add" else verb)
            rule = parse_rule(text)
            store_rule(session.config, name, rule.text)
            session.policy.rules.add(name, rule.text)
            return Say(f"Added to {name} for this project: `{rule.text}`")
        case ["remove", text]:
            return _remove(session, text.strip())
        case words:
            nearest = did_you_mean(
                words[-1 if words[0] == "mode" else 0], {*MODES, "allow", "deny", "remove"} - {*words}
            )
            raise UsageError(f"Cannot read {arguments!r}.{nearest} Use {_USAGE}.")


def _set_mode(session: "Session", mode: Mode) -> Say:
    session.set_mode(mode)
    return Say(f"Mode: **{mode}** ({MODES[mode]}).")


def _remove(session: "Session", text: str) -> Say:
    rules = session.policy.rules
    found = [entry for number, entry in enumerate(rules, 1) if text in (str(number), entry[1].text)]
    if not found:
        raise UsageError(f"There is no rule {text!r}. /approvals lists them.")
    forgotten = [remove_rule(session.config, name, rule.text) for name, rule in found]
    for name, rule in found:
        rules.remove(name, rule)
    rest = "" if all(forgotten) else " for this session. It comes from a flag or a file: `deep config show` says which"
    return Say(f"Removed `{found[0][1].text}`{rest}.")


def _overview(session: "Session") -> str:
    policy = session.policy
    sandbox = (policy.sandbox.problem or policy.sandbox.name) if policy.sandbox else "switched off"
    rules = [f"{number}. {name} `{rule.text}`" for number, (name, rule) in enumerate(policy.rules, 1)]
    facts = [
        f"- Mode: **{policy.mode}** ({MODES[policy.mode]})",
        f"- Sandbox: {sandbox}",
        "- Folders: " + ", ".join(f"`{folder}`" for folder in policy.places.folders),
    ]
    return "\n".join([*facts, "", *(rules or ["No rules."]), "", f"Change them with {_USAGE}."])


COMMANDS = [
    Command("plan", "Plan before changing anything, or leave plan mode", plan, "[task]"),
    Command("approvals", "Show or change the mode and the rules", approvals, "[mode|allow|deny|remove …]", True),
]
