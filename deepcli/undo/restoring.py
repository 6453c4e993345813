"""Carries a plan out. Its steps are on record first, so one that is killed halfway can be finished or taken back."""

import os
from dataclasses import dataclass

from deepcli.errors import DeepError
from deepcli.log import Conversation
from deepcli.undo.journal import Journal
from deepcli.undo.nodes import Change, bare, parent_of
from deepcli.undo.planner import Plan
from deepcli.undo.preview import listed
from deepcli.undo.rewind import Rewind


@dataclass(frozen=True)
class Record:
    """A rewind that has been begun and not taken back."""

    id: str
    complete: bool
    head: int | None
    """Where the conversation was."""
    point: int | None
    """Where it went, if it moved."""


def last_rewind(journal: Journal, conversation: str) -> Record | None:
    """The one that was interrupted, or else the newest."""
    rows = journal.db.run(
        """SELECT call, complete, head, point FROM rewinds JOIN calls ON calls.id = call
        WHERE conversation = ? ORDER BY complete, calls.rowid DESC LIMIT 1""",
        conversation,
    )
    return Record(*rows[0]) if rows else None


def begin(journal: Journal, rewind: Rewind, conversation: Conversation) -> Record:
    db = journal.db
    with db.transaction():
        _require_as_planned(journal, rewind.plan)
        if rewind.action == "rewind":
            point = rewind.point.entry.id if rewind.point and rewind.moves_conversation else None
            id = _store(journal, conversation, rewind.plan.steps(), point, complete=False)
            for call, path in rewind.undoes:
                db.run("UPDATE changes SET undone_by = ? WHERE call = ? AND path = ?", id, call, os.fsencode(path))
            return Record(id, False, conversation.head, point)
        record = last_rewind(journal, conversation.id)
        if record is None or record.id != rewind.record:
            raise DeepError("This conversation was rewound elsewhere after the preview was made. Ask again.")
        db.run("UPDATE rewinds SET complete = 0 WHERE call = ?", record.id)
        if overwriting := rewind.plan.overwriting():  # a rewind of its own, for the next redo to take back
            _store(journal, conversation, overwriting, None, complete=True)
        return record


def restore(journal: Journal, record: Record, plan: Plan) -> None:
    for folder in {parent_of(step.path) for step in journal.changes([record.id])}:
        journal.tree.sweep(folder)
    steps = plan.steps()
    with journal.db.transaction():  # so that no command running elsewhere takes these changes for its own
        for step in steps:
            _take(journal, step)
        journal.index.observe((step.path for step in steps), credit=False)


def finish(journal: Journal, record: Record, rewind: Rewind) -> None:
    """What a redo has left out, by the user's choice, stays on record for another."""
    db, choices = journal.db, rewind.choices
    with db.transaction():
        db.run("UPDATE rewinds SET complete = 1 WHERE call = ?", record.id)
        if rewind.action != "redo":
            return
        if choices.files:
            db.run("UPDATE changes SET undone_by = NULL WHERE undone_by = ?", record.id)
            db.run("DELETE FROM changes WHERE call = ?", record.id)
        if choices.conversation:
            db.run("UPDATE rewinds SET point = NULL WHERE call = ?", record.id)
        if (choices.conversation or record.point is None) and (choices.files or not journal.changes([record.id])):
            journal.forget([record.id])


def _store(
    journal: Journal, conversation: Conversation, steps: list[Change], point: int | None, *, complete: bool
) -> str:
    id = journal.begin(conversation.id, "rewind", "")
    journal.db.run("INSERT INTO rewinds VALUES (?, ?, ?, ?)", id, complete, conversation.head, point)
    for step in steps:
        journal.index.credit_to(id, step)
    return id


def _require_as_planned(journal: Journal, plan: Plan) -> None:
    journal.index.observe(move.path for move in plan.moves)
    if stale := [move.path for move in plan.moves if bare(journal.index.node(move.path)) != move.before]:
        raise DeepError(f"Nothing was done, because {listed(stale)} changed after the preview was made. Ask again.")


def _take(journal: Journal, step: Change) -> None:
    try:
        if step.after is None:
            journal.tree.remove(step.path)
        else:
            journal.tree.put(
                step.path, step.after, b"" if step.after.is_folder else journal.db.load(step.after.content)
            )
    except OSError as error:
        raise DeepError(
            f"Cannot restore {step.path}: {error.strerror}. The files are restored only in part. "
            "Put that right, then rewind to finish, or redo to take it back."
        ) from error
