"""Every key of `config.toml`: what it takes and what it does. Checking, `deep config` and the manual all read this."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, cast, get_args

from deepcli.app.config import Effort
from deepcli.errors import UsageError
from deepcli.events import Mode
from deepcli.text import did_you_mean

VERSION = 1
HOOK_EVENTS = (
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PermissionRequest",
    "UserPromptSubmit",
    "Notification",
    "Stop",
    "SubagentStart",
    "SubagentStop",
    "PreCompact",
    "PostCompact",
    "SessionStart",
    "SessionEnd",
)


class Kind:
    def __init__(self, wanted: str, accepts: Callable[[Any], bool], choices: Sequence[str] = ()) -> None:
        self.wanted, self.accepts, self.choices = wanted, accepts, choices


class Key(NamedTuple):
    kind: Kind
    meaning: str
    required: bool = False


class Entries(NamedTuple):
    """Any number of like tables: `[[hooks]]`, or with names, `[mcp.NAME]`."""

    keys: "Table"
    named: bool = True


Table = dict[str, "Key | Entries | Table"]
Node = Key | Entries | Table


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip()) and "\0" not in value


def _are_texts(value: Any) -> bool:
    return type(value) is list and all(type(item) is str and "\0" not in item for item in cast(list[Any], value))


def _are_rules(value: Any) -> bool:
    """For a rule that cannot be read, the parser raises its own explanation."""
    if value == []:
        return True
    from deepcli.features.permissions.rules import parse_rule

    return _are_texts(value) and all(map(parse_rule, value))


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < math.inf


def one_of(*choices: str) -> Kind:
    return Kind(f"one of {', '.join(choices)}", choices.__contains__, choices)


TEXT = Kind("text", _is_text)
SWITCH = Kind("true or false", lambda value: type(value) is bool)
COUNT = Kind("a whole number above 0", lambda value: type(value) is int and value > 0)
AMOUNT = Kind("a number, 0 or more", _is_amount)
SECONDS = Kind("a number above 0", lambda value: _is_amount(value) and value > 0)
ADDRESS = Kind("an http(s) address", lambda value: _is_text(value) and value.startswith(("http://", "https://", "${")))
TEXTS = Kind("a list of texts", _are_texts)
RULES = Kind("a list of rules", _are_rules)
PAIRS = Kind("a table of texts", lambda value: type(value) is dict and _are_texts([*cast(Any, value).values()]))
LISTS = (TEXTS, RULES)

HOOK: Table = {
    "event": Key(one_of(*HOOK_EVENTS), "When the hook runs.", required=True),
    "command": Key(TEXT, "A shell command. It reads the event as JSON on standard input.", required=True),
    "matcher": Key(Kind("text", lambda value: type(value) is str), "A regular expression for the tool's name."),
    "timeout": Key(SECONDS, "Seconds before it is ended; 60 by default."),
    "condition": Key(TEXT, "A rule such as `execute(git push)`. Only the calls that it covers run the hook."),
    "background": Key(SWITCH, "Do not wait for it."),
}
MCP_SERVER: Table = {
    "command": Key(TEXT, "The program of a server that speaks on standard input and output."),
    "args": Key(TEXTS, "Its arguments."),
    "env": Key(PAIRS, "Its environment variables."),
    "url": Key(ADDRESS, "The address of an HTTP server, in place of `command`."),
    "headers": Key(PAIRS, "Headers for that server."),
    "oauth": Key(SWITCH, "Sign in to that server in the browser."),
    "sse": Key(SWITCH, "That server uses the older SSE transport."),
    "timeout": Key(SECONDS, "Seconds that one call may take; 60 by default."),
}
PROVIDER: Table = {
    "base_url": Key(ADDRESS, "An OpenAI-compatible server, for `--model NAME:MODEL`.", required=True),
    "api_key_env": Key(TEXT, "The variable that holds its key."),
}
PRICE: Table = {
    "input_per_mtok": Key(AMOUNT, "Dollars for a million input tokens of the model NAME.", required=True),
    "output_per_mtok": Key(AMOUNT, "The same for output tokens.", required=True),
    "cache_read_per_mtok": Key(AMOUNT, "The same for tokens read from the cache."),
    "cache_write_per_mtok": Key(AMOUNT, "The same for tokens written to the cache."),
}
SCHEMA: Table = {
    "version": Key(Kind(str(VERSION), lambda value: value == VERSION), "The version of this format."),
    "model": Key(TEXT, "`provider:name`. By default, a model of the provider whose key you have."),
    "fallback_model": Key(TEXT, "The model to turn to when the first keeps failing."),
    "effort": Key(one_of(*get_args(Effort)), "How long a reasoning model thinks."),
    "style": Key(TEXT, "The name of an output style."),
    "permission_mode": Key(one_of(*get_args(Mode)), "What runs without a question."),
    "add_dirs": Key(TEXTS, "Folders that count as part of the project."),
    "max_budget_usd": Key(AMOUNT, "Stop once this many dollars are spent."),
    "max_turns": Key(COUNT, "Stop after this many requests of the main agent."),
    "context_window": Key(COUNT, "The model's window in tokens, where it is not known or should be smaller."),
    "stream_timeout": Key(SECONDS, "Seconds of silence before a request is sent again: 300, or 1,800 if local."),
    "verify": Key(TEXT, "A command that must pass before a turn that changed files may end."),
    "search_url": Key(ADDRESS, "The address of a web search, with `{query}` in it."),
    "teams": Key(SWITCH, "Let the agent form teams of subagents."),
    "share_claude_md": Key(SWITCH, "Show `CLAUDE.md` to subagents too."),
    "permissions": {
        "allow": Key(RULES, "Rules for calls that run without a question."),
        "ask": Key(RULES, "Rules for calls that always ask."),
        "deny": Key(RULES, "Rules for calls that never run."),
    },
    "sandbox": {
        "enabled": Key(SWITCH, "`false` is `--no-sandbox`."),
        "expose_env": Key(TEXTS, "Variables that sandboxed commands may see although they look secret."),
        "expose_files": Key(TEXTS, "Secret files that sandboxed commands may read."),
    },
    "hooks": Entries(HOOK, named=False),
    "mcp": Entries(MCP_SERVER),
    "providers": Entries(PROVIDER),
    "prices": Entries(PRICE),
}


def check(value: Any, node: Node = SCHEMA, name: str = "") -> None:
    """Raise a `UsageError` that names the first key of `value` that is unknown, missing or wrong."""
    if isinstance(node, Key):
        if not node.kind.accepts(value):
            hint = did_you_mean(str(value), node.kind.choices)
            raise UsageError(f"{name} must be {node.kind.wanted}, not {value!r:.80}.{hint}")
    elif isinstance(node, Entries) and not node.named:
        if not isinstance(value, list):
            raise UsageError(f"{name} must be a list of tables, each under [[{name}]].")
        for number, entry in enumerate(cast(list[Any], value), 1):
            check(entry, node.keys, f"{name}[{number}]")
    elif isinstance(value, dict):
        _check_table(cast(dict[str, Any], value), node, name)
    else:
        raise UsageError(f"{name} must be a table, not {value!r:.80}.")


def _check_table(table: dict[str, Any], node: Entries | Table, name: str) -> None:
    for key, value in table.items():
        check(value, _child(node, name, key), _dotted(name, key))
    if isinstance(node, Entries):
        return
    for key, child in node.items():
        if isinstance(child, Key) and child.required and key not in table:
            raise UsageError(f"{name} needs {key}, which is {child.kind.wanted}.")
    if node is MCP_SERVER and ("command" in table) == ("url" in table):
        raise UsageError(f"{name} needs either command or url.")


def node_at(path: Sequence[str]) -> Node:
    """What belongs under a key such as `["mcp", "git", "args"]`."""
    node: Node = SCHEMA
    for depth, key in enumerate(path):
        node = _child(node, ".".join(path[:depth]), key)
    return node


def _child(node: Node, name: str, key: str) -> Node:
    if isinstance(node, Entries) and node.named:
        return node.keys
    if isinstance(node, Key) and node.kind is PAIRS:
        return Key(TEXT, node.meaning)
    if not isinstance(node, dict):
        raise UsageError(f"{name} has no key {key}: it is set as a whole.")
    if key not in node:
        elsewhere = [full for full, _ in all_keys() if full.rpartition(".")[2] == key]
        hint = f" Did you mean {elsewhere[0]}?" if elsewhere else did_you_mean(key, node)
        raise UsageError(f"unknown key {_dotted(name, key)}.{hint or ' The keys are ' + ', '.join(node) + '.'}")
    return node[key]


def all_keys(table: Table = SCHEMA, name: str = "") -> Iterator[tuple[str, Key]]:
    """Each key with its dotted name."""
    for key, node in table.items():
        if isinstance(node, Key):
            yield _dotted(name, key), node
        elif isinstance(node, Entries):
            yield from all_keys(node.keys, f"{key}.NAME" if node.named else f"{key}[]")
        else:
            yield from all_keys(node, key)


def from_text(text: str, kind: Kind) -> Any:
    """The value that a word in a variable or on the command line stands for. What fits no other way stays text."""
    word = text.strip().lower()
    if kind is SWITCH:
        return {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}.get(word, text)
    if kind in (COUNT, AMOUNT, SECONDS):
        try:
            return int(word) if kind is COUNT else float(word)
        except ValueError:
            return text
    return next((choice for choice in kind.choices if choice.lower() == word), text)


def _dotted(name: str, key: str) -> str:
    return f"{name}.{key}" if name else key
