"""The rules in force, and which of them bears on a call."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal

from deepcli.features.permissions.rules import Rule, parse_rule
from deepcli.features.permissions.verdict import Verdict

RuleList = Literal["allow", "ask", "deny"]
Test = Callable[[Rule], bool]


class RuleBook:
    def __init__(self, allow: Iterable[str] = (), ask: Iterable[str] = (), deny: Iterable[str] = ()) -> None:
        self.lists: dict[RuleList, list[Rule]] = {
            "deny": [*map(parse_rule, deny)],
            "ask": [*map(parse_rule, ask)],
            "allow": [*map(parse_rule, allow)],
        }
        self.lent: list[Rule] = []
        """Allow rules that hold for one turn."""

    def __iter__(self) -> Iterator[tuple[RuleList, Rule]]:
        return ((name, rule) for name, rules in self.lists.items() for rule in rules)

    def add(self, name: RuleList, text: str) -> None:
        if (rule := parse_rule(text)) not in self.lists[name]:
            self.lists[name].append(rule)

    def remove(self, name: RuleList, rule: Rule) -> None:
        self.lists[name] = [other for other in self.lists[name] if other != rule]

    def allows(self, bears: Test) -> bool:
        return any(map(bears, (*self.lists["allow"], *self.lent)))

    def objections(self, bears: Test) -> Iterator[Verdict]:
        for rule in filter(bears, self.lists["deny"]):
            yield Verdict("refuse", f"The rule {rule.text} denies it.")
        for rule in filter(bears, self.lists["ask"]):
            yield Verdict("ask", f"The rule {rule.text} asks.", flags=(f"removing the ask rule {rule.text}",))

    def guarded_paths(self, tools: tuple[str, ...]) -> tuple[str, ...]:
        """The globs of the deny and ask rules on `tools`, which the sandbox enforces on commands."""
        rules = (*self.lists["deny"], *self.lists["ask"])
        return tuple(rule.pattern for rule in rules if rule.pattern and rule.tools[0] in tools)


def on_path(tool: str, kin: tuple[str, ...], paths: Iterable[Path], root: Path) -> Test:
    """A rule with a glob is about the files, whichever of `kin` touches them. Others are about their tool."""

    def bears(rule: Rule) -> bool:
        about_files = bool(rule.pattern) and rule.tools[0] in kin
        return (about_files or rule.names(tool)) and any(rule.covers_path(path, root) for path in paths)

    return bears
