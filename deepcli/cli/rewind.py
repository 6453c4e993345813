"""`deep rewind`."""

from typing import Annotated

import typer

from deepcli.cli import rewinding
from deepcli.undo import stored_timeline
from deepcli.undo.preview import point_line

app = typer.Typer()


@app.command()
def rewind(
    to: Annotated[
        str | None,
        typer.Option("--to", metavar="N", help="Go back to before turn N, before its call N.M, or to a checkpoint."),
    ] = None,
    list_points: Annotated[bool, typer.Option("--list", help="Show where --to can go.")] = False,
    session: rewinding.Session = None,
    files_only: rewinding.FilesOnly = False,
    conversation_only: rewinding.ConversationOnly = False,
    keep: rewinding.Keep = None,
    dry_run: rewinding.DryRun = False,
    yes: rewinding.Yes = False,
    force: rewinding.Force = False,
) -> None:
    """Undo the last turn of this folder's latest conversation: its files, and the turn itself."""
    with stored_timeline(rewinding.find_conversation(session)) as timeline:
        choices = rewinding.choices(timeline, files_only, conversation_only, force, keep)
        if list_points:
            print(*map(point_line, timeline.points()), sep="\n")
            return
        planned = timeline.plan_rewind(None if to is None else timeline.find(to), choices)
        rewinding.carry_out(timeline, planned, dry_run=dry_run, yes=yes)
