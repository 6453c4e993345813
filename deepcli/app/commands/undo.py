"""Slash commands that move through a conversation and its changes."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from deepcli.app import export
from deepcli.app.commands.registry import Command, Open, Outcome, Prefill, Say
from deepcli.app.export import code, fenced
from deepcli.errors import DeepError, UsageError
from deepcli.log import Conversation
from deepcli.text import did_you_mean, plain, shorten
from deepcli.undo import Choices, Rewind, Timeline, stored_timeline
from deepcli.undo.diffs import unified
from deepcli.undo.preview import check, one_line, outcome, point_line, preview, shown

if TYPE_CHECKING:
    from deepcli.app.session import Session

T = TypeVar("T")
_FLAGS = ("--to", "--files-only", "--conversation-only", "--force", "--dry-run", "--yes")
_MAX_FILES_SHOWN = 30
_MAX_DIFF_SHOWN = 40_000


async def rewind(session: "Session", typed: str) -> Outcome:
    name, flags = _split(typed)
    if not typed.strip():
        points = await _with_timeline(session, Timeline.points)
        if not points:
            raise DeepError("There is nothing to rewind in this conversation.")
        listing = fenced("\n".join(map(point_line, points)))
        return Open("rewind", f"{listing}\n\n`/rewind N` goes back to before that turn or call.")
    planned = await _with_timeline(session, lambda t: t.plan_rewind(t.find(name) if name else None, _choices(flags)))
    return await _offer(session, planned, flags)


async def redo(session: "Session", typed: str) -> Outcome:
    name, flags = _split(typed)
    if name:
        raise UsageError("/redo takes back the last rewind, and has no argument but flags such as --force.")
    return await _offer(session, await _with_timeline(session, lambda t: t.plan_redo(_choices(flags))), flags)


async def checkpoint(session: "Session", name: str) -> Outcome:
    await _with_timeline(session, lambda timeline: timeline.checkpoint(name))
    return Say(f"Saved. {code(f'/rewind {one_line(name)}')} comes back here.")


async def diff(session: "Session", name: str) -> Outcome:
    def as_text(timeline: Timeline) -> str:
        changes = timeline.changes(timeline.find(name.strip()) if name.strip() else None)
        return "\n".join(
            "\n".join(
                [f"--- a/{shown(change.path)}", f"+++ b/{shown(change.path)}", *unified(timeline.journal.db, change)]
            )
            for change in changes
            if not change.is_of_folder
        )

    if not (text := await _with_timeline(session, as_text)):
        return Say("The agent has changed no files.")
    markdown = fenced(shorten(plain(text), _MAX_DIFF_SHOWN), "diff")
    return Say(markdown) if name.strip() else Open("diff", markdown)


async def fork(session: "Session", title: str) -> Outcome:
    original = session.conversation
    if original.head is None:
        raise DeepError("There is nothing to fork yet.")
    twin = replace(original, title=title.strip() or original.title).fork()
    session.switch(twin, source="fork")
    return Say(
        f"Going on in the fork `{twin.id}`, with the same files. `/resume {original.id}` returns to the original."
    )


async def resume(session: "Session", typed: str) -> Outcome:
    log, text = session.conversation.log, typed.strip()
    found = log.conversations(session.config.root)
    if text:
        found = [c for c in found if c.id.startswith(text)] or log.conversations(session.config.root, containing=text)
    if not found:
        raise DeepError(f"No conversation in this folder{f' matches {text!r}' if text else ' has been stored yet'}.")
    if text and len(found) == 1:
        return switch_to(session, found[0])
    listing = fenced("\n".join(map(export.summary_line, found[:_MAX_FILES_SHOWN])))
    markdown = f"{listing}\n\n`/resume ID` goes on with one."
    return Say(markdown) if text else Open("sessions", markdown)


async def export_(session: "Session", typed: str) -> Outcome:
    name = typed.replace("--force", "").strip() or f"deep-{session.conversation.id}.md"
    path = session.config.cwd / Path(name).expanduser()
    export.save(session.conversation, path, replace="--force" in typed)
    return Say(f"Wrote {code(shown(str(path)))}.")


def switch_to(session: "Session", conversation: Conversation) -> Outcome:
    session.switch(conversation)
    return Say(f"Resumed `{conversation.id}`.")


async def carry_out(session: "Session", planned: Rewind) -> Outcome:
    """Make a rewind or redo that the user has agreed to, and bring the session into line with it."""
    await _with_timeline(session, lambda timeline: timeline.apply(planned))
    session.switch(session.conversation)
    said = code(outcome(planned)) + ("" if planned.action == "redo" else " `/redo` takes that back.")
    return Prefill(said, planned.prompt) if planned.prompt else Say(said)


async def _offer(session: "Session", planned: Rewind, flags: set[str]) -> Outcome:
    text, user = preview(planned, _MAX_FILES_SHOWN), session.deps.user
    if "--dry-run" in flags:
        return Say(fenced(text))
    check(planned)
    if "--yes" not in flags:
        if user is None:
            raise UsageError(f"{text}\nNothing was done, since there is no one to ask. Add --yes to go ahead.")
        if await user.choose(text, ["Go ahead", "Cancel"]) != "Go ahead":
            return Say("Nothing was done.")
    return await carry_out(session, planned)


async def _with_timeline(session: "Session", use: Callable[[Timeline], T]) -> T:
    def opened() -> T:
        with stored_timeline(session.conversation) as timeline:
            return use(timeline)

    return await asyncio.to_thread(opened)


def _split(typed: str) -> tuple[str, set[str]]:
    flags = {word for word in typed.split() if word.startswith("--")}
    for flag in flags.difference(_FLAGS):
        raise UsageError(f"There is no {flag} here.{did_you_mean(flag, _FLAGS)}")
    return " ".join(word for word in typed.split() if word not in flags), flags


def _choices(flags: set[str]) -> Choices:
    return Choices("--conversation-only" not in flags, "--files-only" not in flags, "--force" in flags)


COMMANDS = [
    Command("rewind", "Go back to a turn, a tool call or a checkpoint", rewind, "[point]"),
    Command("redo", "Take the last rewind back", redo),
    Command("diff", "Review what the agent changed, and revert by file", diff, "[point]"),
    Command("checkpoint", "Name this moment, to rewind to it later", checkpoint, "NAME"),
    Command("fork", "Go on in a copy of this conversation", fork, "[title]"),
    Command("resume", "Go on with another conversation", resume, "[id or words]"),
    Command("export", "Write this conversation to a .md, .json or .html file", export_, "[file]", during_turn=True),
]
