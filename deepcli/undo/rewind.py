"""A rewind or a redo that has been worked out and not yet made."""

from dataclasses import dataclass, field
from typing import Literal

from deepcli.errors import UsageError
from deepcli.undo.planner import Plan
from deepcli.undo.points import Point

Action = Literal["rewind", "finish", "redo"]


@dataclass(frozen=True)
class Choices:
    files: bool = True
    conversation: bool = True
    force: bool = False
    """Restore files even over later changes. A redo brings those back."""
    keep: frozenset[str] = frozenset()
    """Files and folders whose changes were the user's. Neither this rewind nor a later one touches them."""
    only: frozenset[str] | None = None
    """Just these files. Changes to the others can still be undone later."""

    def __post_init__(self) -> None:
        if not (self.files or self.conversation):
            raise UsageError("--files-only and --conversation-only exclude each other. With neither, both are done.")


@dataclass
class Rewind:
    action: Action
    """`finish` completes a rewind that was interrupted."""
    choices: Choices
    plan: Plan
    point: Point | None = None
    moves_conversation: bool = False
    record: str = ""
    """The earlier rewind that is being finished or redone."""
    undoes: list[tuple[str, str]] = field(default_factory=list[tuple[str, str]])
    """The call and path of each change that then counts as undone."""
    git_moved: tuple[str, str] | None = None
    """git's HEAD at the point and now, if they differ."""
    lasting: list[str] = field(default_factory=list[str])
    """What cannot be undone."""
    shared: set[str] = field(default_factory=set[str])
    """Files that changed while another conversation was running a command too."""
    late: set[str] = field(default_factory=set[str])
    """Files that changed after a killed command, and are taken to be the user's."""
    unwatched: set[str] = field(default_factory=set[str])
    """Folders that snapshots do not enter, and that a command may have changed."""
    expired: int = 0
    """How many of the calls have been pruned from the store."""
    fork: str = ""
    """Where a redo has put the rewound turns, if the conversation had gone on without them."""

    @property
    def prompt(self) -> str:
        """The user's words that the rewind takes out of the conversation, to edit and send again."""
        return self.point.label if self.moves_conversation and self.point and self.point.kind == "turn" else ""
