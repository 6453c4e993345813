"""Which call a change belongs to, when several may be running in one tree."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from deepcli.undo.database import Database
from deepcli.undo.leases import ALIVE, end_of
from deepcli.undo.nodes import is_within, lineage

CallKind = Literal["write", "command", "rewind"]
Doubt = Literal[
    "shared",  # another conversation was running a command too
    "late",  # it changed after the call's process was killed, so it is not counted as the call's
]
IN_THIS_PROCESS = ""
ABANDONED = "abandoned"
"""In place of a lease: the call is over, and its last look at the tree failed."""


@dataclass(frozen=True)
class RunningCall:
    id: str
    conversation: str
    kind: CallKind
    subject: str
    """The path that it writes, or the command."""
    added: list[str]
    """The folders beside the project that were snapshotted before it began."""
    ended: float | None
    """As `leases.end_of` tells it."""

    @property
    def was_killed(self) -> bool:
        return self.ended != ALIVE

    def ran_at(self, moment: float) -> bool:
        return self.ended is None or moment <= self.ended

    def names(self, path: str) -> bool:
        return path.rpartition("/")[2] in re.findall(r"[\w.+@-]+", self.subject)


def running_calls(db: Database) -> list[RunningCall]:
    """Those that have not been closed, newest first."""
    rows = db.run(
        "SELECT id, conversation, kind, subject, added, lease FROM calls WHERE lease IS NOT NULL ORDER BY started"
    )
    return [
        RunningCall(id, conversation, kind, os.fsdecode(subject), json.loads(added), _ended(lease))
        for id, conversation, kind, subject, added, lease in reversed(rows)
    ]


def _ended(lease: str) -> float | None:
    return ALIVE if lease == IN_THIS_PROCESS else None if lease == ABANDONED else end_of(Path(lease))


def suspects(calls: list[RunningCall], path: str) -> list[RunningCall]:
    """The calls that may have changed `path`, likeliest first.

    A tool that writes the path explains it. Among commands, those that name the file do, and failing that any may.
    """
    if writers := [call for call in calls if call.kind == "write" and path in lineage(call.subject)]:
        return writers
    commands = [call for call in calls if call.kind == "command" and is_within(path, call.added)]
    return commands if len(commands) < 2 else [call for call in commands if call.names(path)] or commands
