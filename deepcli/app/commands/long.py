"""`/cost`, `/context`, `/compact` and `/memory`."""

from collections import Counter
from typing import TYPE_CHECKING

from pydantic_ai.messages import BaseToolReturnPart, CompactionPart, ModelMessage, ModelResponse, UserPromptPart
from pydantic_ai.models import ModelRequestParameters

from deepcli.app.commands.registry import Command, Edit, Outcome, Say
from deepcli.app.limits import build_memory, context_used, request_parameters
from deepcli.app.spend import COLUMNS, cells, cost_of, remarks, spender
from deepcli.errors import UsageError
from deepcli.features.context.manager import FULL
from deepcli.features.context.summary import cut_points
from deepcli.features.memory import MemoryFile, Scope
from deepcli.features.tokens import instruction_tokens, part_tokens, tool_tokens
from deepcli.ledger import to_microcents, totals_by
from deepcli.text import did_you_mean, dollars

if TYPE_CHECKING:
    from deepcli.app.session import Session

_BAR, _SHADES = 48, "█▓▒▚▞▪▫"


async def cost(session: "Session", _: str) -> Outcome:
    ledger = session.deps.ledger
    total = ledger.total()
    limit = f" of a {dollars(to_microcents(ledger.budget.limit))} budget" if ledger.budget else ""
    blocks = [f"This conversation has cost **{cost_of(total)}**{limit}."]
    if total.requests:
        by_model = totals_by(lambda charge: charge.model, ledger.charges)
        for heading, split in (("Model", by_model), ("Agent", totals_by(spender, ledger.charges))):
            rows = [[heading, *COLUMNS], ["---", *["--:"] * len(COLUMNS)]]
            rows += [[f"`{label}`", *cells(part)] for label, part in split.items()]
            blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
        blocks.append(" ".join(remarks(total)))
    return Say("\n\n".join(blocks))


async def context(session: "Session", _: str) -> Outcome:
    parameters = await request_parameters(session)
    now = context_used(session)
    used, size = now.tokens, now.window
    parts = _estimated_parts(session.messages, parameters)
    shares = {name: tokens * used // parts.total() for name, tokens in parts.items() if tokens}
    shaded = list(zip(_SHADES, shares.items(), strict=False))
    bar = "".join(shade * max(1, _BAR * tokens // max(size, used)) for shade, (_, tokens) in shaded).ljust(_BAR, "░")
    rows = [*shaded, ("░", ("Free", max(0, size - used)))]
    legend = "\n".join(f"{shade} {name:<24}{tokens:>10,}{tokens / size:>6.0%}" for shade, (name, tokens) in rows)
    return Say(
        f"**{used:,} of {size:,} tokens** ({used / size:.0%}). Room is made at {FULL:.0%}, or now with /compact."
        f"\n\n```\n{bar}\n\n{legend}\n```"
    )


def _estimated_parts(messages: list[ModelMessage], parameters: ModelRequestParameters | None) -> Counter[str]:
    names = {CompactionPart: "Summary", UserPromptPart: "Your messages", BaseToolReturnPart: "Tool results"}
    parts = Counter[str]()
    if parameters:
        parts.update({"Instructions": instruction_tokens(parameters), "Tools": tool_tokens(parameters)})
    for message in messages:
        other = "Replies" if isinstance(message, ModelResponse) else "Memory and notes"
        for part in message.parts:
            parts[next((name for kind, name in names.items() if isinstance(part, kind)), other)] += part_tokens(part)
    return parts


async def compact(session: "Session", focus: str) -> Outcome:
    if not cut_points(messages := session.messages):
        return Say("There is nothing to compact yet.")
    try:
        result = await session.agent.compact_history(messages, focus=focus or None, deps=session.deps)
        messages = result.all_messages()
    finally:
        session.replace_history(messages)  # a failed run leaves an empty request behind
    return Say("The conversation is compacted. Your messages, todos, the plan and loaded skills are kept.")


async def memory(session: "Session", arguments: str) -> Outcome:
    action, _, text = arguments.strip().partition(" ")
    flag, _, rest = text.strip().partition(" ")
    only_user = flag == "--user" or (action == "edit" and flag == "user")
    text = rest.strip() if only_user else text.strip()
    memories = build_memory(session.config)

    def file(scope: Scope) -> MemoryFile:
        return memories.file(session.deps, scope)

    scope = "user" if only_user else "project"
    match action.lower():
        case "" | "show":
            return Say("\n\n".join(_shown(scope, file(scope)) for scope in memories.scopes))
        case "add":
            file(scope).add(text)
            return Say(f"Remembered in `{file(scope).path}`.")
        case "edit":
            file(scope).path.parent.mkdir(parents=True, exist_ok=True)
            return Edit(file(scope).path)
        case "forget":
            return _forget(text, [file("user")] if only_user else [file(scope) for scope in memories.scopes])
        case _:
            actions = ("show", "add", "edit", "forget")
            raise UsageError(f"/memory takes {', '.join(actions)}, not {action!r}.{did_you_mean(action, actions)}")


def _shown(scope: Scope, file: MemoryFile) -> str:
    return f"**{scope.capitalize()} memory** (`{file.path}`)\n\n{file.read() or 'Nothing yet.'}"


def _forget(words: str, files: list[MemoryFile]) -> Outcome:
    if not words:
        raise UsageError("Say which entry, by some of its words: /memory forget WORDS.")
    found = [(file, line) for file in files for line in file.read().split("\n") if words.lower() in line.lower()]
    found = [(file, line) for file, line in found if line.strip("-* ") == words.strip("-* ")] or found
    if not found:
        raise UsageError(f"No memory has the words {words!r}. /memory shows them all.")
    if len(lines := dict.fromkeys(line for _, line in found)) > 1:
        raise UsageError("\n".join(["Several memories have these words, so none was forgotten. Give more:", *lines]))
    for file, line in found:
        file.forget(line)
    return Say(f"Forgotten:\n\n{found[0][1]}")


COMMANDS = [
    Command("cost", "Show what this conversation has cost", cost, during_turn=True),
    Command("context", "Show what fills the context window", context, during_turn=True),
    Command("compact", "Summarise the conversation to free the window", compact, "[focus]"),
    Command("memory", "Show or change what is remembered", memory, "[add|edit|forget] [--user] [text]"),
]
