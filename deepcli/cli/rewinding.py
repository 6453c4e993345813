"""What `deep rewind` and `deep redo` share: their flags, the preview and the question."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from deepcli.app.settings.sources import find_root
from deepcli.errors import DeepError, UsageError
from deepcli.log import Conversation, Log
from deepcli.undo import Choices, Rewind, Timeline
from deepcli.undo.nodes import lineage
from deepcli.undo.preview import check, listed, outcome, preview

Session = Annotated[
    str | None, typer.Option("--session", metavar="ID", help="This conversation, and not the folder's latest.")
]
FilesOnly = Annotated[bool, typer.Option("--files-only", help="Leave the conversation as it is.")]
ConversationOnly = Annotated[bool, typer.Option("--conversation-only", help="Leave the files as they are.")]
Keep = Annotated[
    list[Path] | None,
    typer.Option("--keep", metavar="PATH", help="Leave this file or folder as it is. Repeatable."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the preview and change nothing.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
Force = Annotated[bool, typer.Option("--force", help="Restore files even over later changes that cannot be merged.")]


def find_conversation(id: str | None) -> Conversation:
    """The one with this id, or else this folder's latest."""
    log, root = Log.of_user(), find_root(Path.cwd())
    conversation = next(iter(log.conversations(root)), None) if id is None else log.open(id)
    if conversation is None:
        raise DeepError(f"There is no conversation in {root}. `deep sessions list --all` shows those of other folders.")
    return conversation


def choices(
    timeline: Timeline, files_only: bool, conversation_only: bool, force: bool, keep: list[Path] | None
) -> Choices:
    root = timeline.journal.tree.root
    kept = frozenset(os.path.relpath(path.absolute().parent.resolve() / path.name, root) for path in keep or ())
    return Choices(files=not conversation_only, conversation=not files_only, force=force, keep=kept)


def carry_out(timeline: Timeline, rewind: Rewind, *, dry_run: bool, yes: bool) -> None:
    touched = {step for _, path in rewind.undoes for step in lineage(path)}
    if rewind.action == "rewind" and (unknown := rewind.choices.keep - touched):
        raise UsageError(f"--keep names what this rewind does not change: {listed(unknown)}. See --dry-run.")
    print(preview(rewind), file=sys.stdout if dry_run else sys.stderr)
    if dry_run:
        return
    check(rewind)
    if not yes and not sys.stdin.isatty():
        raise UsageError("Nothing was done, since there is no terminal to ask in. Add --yes to go ahead.")
    if not yes and not typer.confirm("Go ahead?", err=True):
        raise DeepError("Nothing was done.")
    timeline.apply(rewind)
    print(outcome(rewind))
