"""One conversation's way back and forth: the log says when each call ran, and the journal what it changed."""

import os
import re
import time
from collections.abc import Callable, Generator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from deepcli.errors import DeepError, UsageError
from deepcli.log import Conversation, Entry
from deepcli.text import did_you_mean
from deepcli.undo import restoring
from deepcli.undo.journal import Journal
from deepcli.undo.nodes import Change, lineage, net
from deepcli.undo.planner import Plan, plan_undo
from deepcli.undo.points import KINDS, Frequency, Point, calls_since, go_back, label_of, points_of, tell_model
from deepcli.undo.preview import check, listed, one_line
from deepcli.undo.pruning import prune
from deepcli.undo.rewind import Choices, Rewind
from deepcli.undo.stores import CheckpointStore

_EVERYTHING = Choices()
SECONDS_FOR_A_CALL_TO_END = 3


@dataclass
class Timeline:
    """One conversation's checkpoints: it lists them, rewinds to one, and takes a rewind back."""

    conversation: Conversation
    journal: Journal
    frequency: Frequency = "every_tool"
    max_points: int | None = None
    on_moved: Callable[[], None] | None = None
    """Called after a rewind or redo, for whoever holds state that comes from the conversation."""

    def points(self) -> list[Point]:
        """Where a rewind can go, oldest first. The last turn is one of them, however many calls it made."""
        points = [point for point in points_of(self.conversation) if point.kind in KINDS[self.frequency]]
        newest = points[-self.max_points :] if self.max_points else points
        turns = [point for point in points if point.kind == "turn"]
        return [turns[-1], *newest[1:]] if turns and turns[-1] not in newest else newest

    def find(self, name: str) -> Point:
        points = {point.name: point for point in self.points()}
        if name not in points:
            turns = [point.name for point in points.values() if point.kind == "turn"]
            known = f" Its turns are {turns[0]} to {turns[-1]}." if len(turns) > 1 else ""
            near = did_you_mean(name, (point.name for point in points.values() if point.kind == "checkpoint"))
            raise UsageError(
                f"This conversation has no turn, call or checkpoint {name!r}.{near or known} "
                "`deep rewind --list` shows them all."
            )
        return points[name]

    def checkpoint(self, name: str) -> None:
        """Name this moment. A name that is used again moves here."""
        name = " ".join(name.split())
        if re.fullmatch(r"[\d.]*", name):
            raise UsageError("A checkpoint needs a name that is not a number, as in `/checkpoint tests pass`.")
        self.conversation.append("checkpoint", {"name": name})

    def changes(self, since: Point | None = None) -> list[Change]:
        """What the agent has changed since then, or since the start, and no rewind has taken back."""
        self.journal.settle()
        return net(self.journal.changes(_journaled(calls_since(self.conversation, since.entry.id if since else 0))))

    def rewind(
        self, to: str | None = None, *, files: bool = True, conversation: bool = True, force: bool = False
    ) -> Rewind:
        """Go back to the point named `to`, or undo the last turn."""
        rewind = self.plan_rewind(self.find(to) if to else None, Choices(files, conversation, force))
        self.apply(rewind)
        return rewind

    def redo(self, *, force: bool = False) -> Rewind:
        """Take the last rewind back."""
        redo = self.plan_redo(Choices(force=force))
        self.apply(redo)
        return redo

    def plan_rewind(self, point: Point | None = None, choices: Choices = _EVERYTHING) -> Rewind:
        """Work out a rewind. If an earlier one was interrupted, this finishes that one instead."""
        self._settle()
        if (last := restoring.last_rewind(self.journal, self.conversation.id)) and not last.complete:
            return self._plan_finish(last, choices)
        point = point or self._last_turn(choices)
        rewind = Rewind("rewind", choices, Plan(), point, choices.conversation)
        if choices.files:
            self._plan_files(rewind, calls_since(self.conversation, point.entry.id))
        return rewind

    def plan_redo(self, choices: Choices = _EVERYTHING) -> Rewind:
        self._settle()
        if not (last := restoring.last_rewind(self.journal, self.conversation.id)):
            raise DeepError("There is no rewind to take back in this conversation.")
        plan = self._plan(self.journal.changes([last.id]), choices)
        moves = choices.conversation and last.point is not None and not self._went_on_after(last.head)
        return Rewind("redo", choices, plan, moves_conversation=moves, record=last.id)

    def apply(self, rewind: Rewind) -> None:
        """Make it so, or raise `DeepError` with nothing changed. It is on record before the first file is touched."""
        check(rewind)
        self._settle()
        record = restoring.begin(self.journal, rewind, self.conversation)
        restoring.restore(self.journal, record, rewind.plan)
        if rewind.moves_conversation and rewind.action == "redo":
            self.conversation.move_head(record.head)
        elif rewind.moves_conversation and rewind.point:
            go_back(self.conversation, rewind.point)
        elif paths := [move.path for move in rewind.plan.moves if not move.is_of_folder]:
            done = "brought your changes back" if rewind.action == "redo" else "undid your changes"
            tell_model(self.conversation, f"The user {done} in: {listed(paths, 30)}. Read them again before editing.")
        if rewind.action == "redo" and rewind.choices.conversation and record.point and not rewind.moves_conversation:
            rewind.fork = replace(self.conversation, head=record.head).fork().id
            self.conversation.move_head(self.conversation.head)  # so that this one is still the folder's latest
        restoring.finish(self.journal, record, rewind)
        if self.on_moved:
            self.on_moved()

    def forget_old_calls(self) -> None:
        """Let go of the changes that no point offers a way back to."""
        if self.max_points and len(points := self.points()) == self.max_points:
            calls = self.conversation.entries("call")
            self.journal.forget(_journaled([call for call in calls if call.id < points[0].entry.id]))

    def forget_deleted_calls(self) -> None:
        """After the conversation was deleted from the log, erase the versions of files that no fork of it needs."""
        needed = _journaled(self.conversation.entries("call"))
        self.journal.forget(set(self.journal.calls_of(self.conversation.id)).difference(needed))
        prune(self.journal.db)

    def _settle(self) -> None:
        """Just after a kill, the command that was running may need a moment to go."""
        deadline = time.monotonic() + SECONDS_FOR_A_CALL_TO_END
        while self.journal.is_busy(self.conversation.id):
            if time.monotonic() > deadline:
                raise DeepError("The agent is still at work in this conversation. Stop it first.")
            time.sleep(0.02)
        self.journal.settle()

    def _last_turn(self, choices: Choices) -> Point:
        """With files alone the conversation stays, so turns whose files are already back are passed over."""
        points = self.points()
        turns = [point for point in points if point.kind == "turn"] or points[-1:]
        if not turns:
            raise DeepError(
                "There is nothing to rewind in this conversation. `deep rewind --session ID` takes another."
            )
        calls = calls_since(self.conversation, 0)
        while len(turns) > 1 and not choices.conversation:
            own = [call for call in calls if call.id >= turns[-1].entry.id]
            if not self.journal.are_undone(_journaled(own)):
                break
            calls = calls[: len(calls) - len(own)]
            turns.pop()
        return turns[-1]

    def _plan_files(self, rewind: Rewind, calls: list[Entry]) -> None:
        journal, ids, only = self.journal, _journaled(calls), rewind.choices.only
        changes = [change for change in journal.changes(ids) if only is None or change.path in only]
        rewind.plan = self._plan(changes, rewind.choices)
        rewind.undoes = [(change.call, change.path) for change in changes]
        heads = journal.git_heads(ids)
        then, now = next(iter(heads.values()), None), journal.git_head()
        if then and now and then != now:
            rewind.git_moved = then, now
        if only is None:
            on_path = {call.id for call in self.conversation.path("call")}
            live = [call.data for call in calls if call.id in on_path]
            rewind.expired = sum(call["journal"] is not None and call["journal"] not in heads for call in live)
            rewind.lasting = list(
                dict.fromkeys(f"{c['lasting']} ({one_line(label_of(c))})" for c in live if c["lasting"])
            )
            rewind.shared, rewind.late = journal.doubts(ids, "shared"), journal.doubts(ids, "late")
            rewind.unwatched = journal.unwatched(ids)

    def _plan_finish(self, last: restoring.Record, choices: Choices) -> Rewind:
        remaining = [step.reversed() for step in reversed(self.journal.changes([last.id]))]
        point = next((point for point in points_of(self.conversation) if point.entry.id == last.point), None)
        moves = point is not None and not self._went_on_after(last.head)
        return Rewind("finish", choices, self._plan(remaining, choices), point, moves, last.id)

    def _plan(self, changes: list[Change], choices: Choices) -> Plan:
        chosen = [change for change in changes if choices.files and choices.keep.isdisjoint(lineage(change.path))]
        return plan_undo(self.journal.index, chosen, force=choices.force)

    def _went_on_after(self, head: int | None) -> bool:
        turn = self.conversation.last("turn")
        return turn is not None and turn.id > (head or 0)


@contextmanager
def stored_timeline(conversation: Conversation) -> Generator[Timeline]:
    """The timeline of a conversation that the `deep` command had."""
    if not os.path.isdir(conversation.project):
        raise DeepError(f"This conversation's folder, {conversation.project}, is gone. Create it to rewind there.")
    with closing(CheckpointStore.of_user()) as store:
        yield Timeline(conversation, store.journal(Path(conversation.project)))


def _journaled(calls: list[Entry]) -> list[str]:
    return [call.data["journal"] for call in calls if call.data["journal"]]
