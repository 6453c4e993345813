"""A program's arguments, split into options and operands as `getopt_long` would."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass
class Arguments:
    options: list[tuple[str, str]] = field(default_factory=list[tuple[str, str]])
    """Names with their dashes, and values."""
    operands: list[str] = field(default_factory=list[str])

    def has(self, names: str) -> bool:
        """Whether any of the space-separated options is given. A long one may be abbreviated."""
        return bool(self.values(names))

    def values(self, names: str) -> list[str]:
        return [
            value
            for option, value in self.options
            if any(name == option or (option.startswith("--") and name.startswith(option)) for name in names.split())
        ]

    def only(self, names: str) -> bool:
        return all(option in names.split() for option, _ in self.options)


def split(args: Sequence[str], valued: str = "") -> Arguments:
    """`valued` names, with spaces between them, the options that take a value."""
    found, takes_value, rest = Arguments(), valued.split(), iter(args)
    for arg in rest:
        if arg == "--":
            found.operands.extend(rest)
        elif arg.startswith("--"):
            name, equals, value = arg.partition("=")
            found.options.append((name, next(rest, "") if name in takes_value and not equals else value))
        elif arg.startswith("-") and arg != "-":
            for end, letter in enumerate(arg[1:], 2):
                if f"-{letter}" in takes_value:
                    found.options.append((f"-{letter}", arg[end:] or next(rest, "")))
                    break
                found.options.append((f"-{letter}", ""))
        else:
            found.operands.append(arg)
    return found
