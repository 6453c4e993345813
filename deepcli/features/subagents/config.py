"""What defines a subagent, and the three that are built in."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, Required, TypedDict, get_args

from deepcli.errors import UsageError
from deepcli.text import did_you_mean

if TYPE_CHECKING:
    from pydantic_ai.models import Model
    from pydantic_ai.toolsets import AbstractToolset

Mode = Literal["sync", "async", "auto"]
Complexity = Literal["simple", "moderate", "complex"]


class SubAgentConfig(TypedDict, total=False):
    """A kind of subagent that `task` can start."""

    name: Required[str]
    description: Required[str]
    """Tells the parent when to use it."""
    instructions: Required[str]
    model: "str | Model | Callable[[], Model | None]"
    """The parent's by default. A function is called when the subagent is first needed; `None` means the parent's."""
    can_ask_questions: bool
    """Whether it gets `ask_parent`. It does by default."""
    max_questions: int | None
    preferred_mode: Mode
    typical_complexity: Complexity
    typically_needs_context: bool
    toolsets: "Sequence[AbstractToolset[Any]]"
    """Tools beside the parent's."""
    tools: Sequence[str]
    """Name patterns of the only tools of the parent's that it gets. By default it gets all."""
    disallowed_tools: Sequence[str]
    read_only: bool
    """Refuse its edits, and its commands unless they provably only read."""
    max_turns: int
    agent_kwargs: dict[str, Any]
    context_files: Sequence[str]
    extra: dict[str, Any]
    """For your own code. `deep` does not read it."""
    max_retries: int
    retry_initial_delay: float
    retry_max_delay: float
    retry_backoff_multiplier: float
    retry_jitter: bool
    retry_on: Callable[[Exception], bool]


_LOOKING = ("read_file", "ls", "glob", "grep", "execute", "load_skill", "web_*")

GENERAL_PURPOSE = SubAgentConfig(
    name="general-purpose",
    description="any task",
    instructions="Carry out the task to its end, and check your work.",
)
EXPLORE = SubAgentConfig(
    name="explore",
    description="searches code, read-only",
    instructions="You answer questions about a codebase, and change nothing. Search widely, with several calls at "
    "once, and read only what matters. Give each finding with its path and line, and say what you did not find.",
    tools=_LOOKING,
    read_only=True,
)
PLANNER = SubAgentConfig(
    name="planner",
    description="designs a change, read-only",
    instructions="You plan a change, and do not make it. Read the code that it touches first. Answer with numbered "
    "steps that name files and functions, then the risks, and how to check the result.",
    tools=_LOOKING,
    read_only=True,
)
BUILT_IN = (GENERAL_PURPOSE, EXPLORE, PLANNER)

CHOICES = {"preferred_mode": get_args(Mode), "typical_complexity": get_args(Complexity)}


def check_name(name: object) -> None:
    """`/` and `#` are kept for paths such as `planner#1/explore#2`."""
    if not (isinstance(name, str) and re.fullmatch(r"[^/#\s]([^/#\n]{0,78}[^/#\s])?", name)):
        raise UsageError(f"{name!r} cannot name a subagent. Use up to 80 characters on one line, without / or #.")


def by_name(configs: Iterable[SubAgentConfig]) -> dict[str, SubAgentConfig]:
    """`configs`, checked. Of two with one name, the later wins."""
    checked: dict[str, SubAgentConfig] = {}
    fields = SubAgentConfig.__annotations__
    for config in configs:
        which = f"Subagent {config.get('name', '(unnamed)')!r}"
        if missing := sorted(SubAgentConfig.__required_keys__ - config.keys()):
            raise UsageError(f"{which} needs {' and '.join(missing)}.")
        check_name(config["name"])
        for key, value in config.items():
            if key not in fields:
                raise UsageError(f"{which} has the unknown field {key!r}.{did_you_mean(key, fields)}")
            if key in CHOICES and value not in CHOICES[key]:
                raise UsageError(f"{which}: {key} must be one of {', '.join(CHOICES[key])}, not {value!r}.")
            if key in ("tools", "disallowed_tools", "context_files") and isinstance(value, str):
                raise UsageError(f"{which}: {key} must be a list, such as [{value!r}].")
        checked[config["name"]] = config
    return checked


def runs_in_background(config: SubAgentConfig, mode: Mode) -> bool:
    """The call decides, or else the subagent's preference, or else its hints."""
    if mode == "auto":
        mode = config.get("preferred_mode", "auto")
    if mode == "auto":
        return config.get("typical_complexity") == "complex" and not config.get("typically_needs_context")
    return mode == "async"
