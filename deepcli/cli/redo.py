"""`deep redo`."""

import typer

from deepcli.cli import rewinding
from deepcli.undo import stored_timeline

app = typer.Typer()


@app.command()
def redo(
    session: rewinding.Session = None,
    files_only: rewinding.FilesOnly = False,
    conversation_only: rewinding.ConversationOnly = False,
    keep: rewinding.Keep = None,
    dry_run: rewinding.DryRun = False,
    yes: rewinding.Yes = False,
    force: rewinding.Force = False,
) -> None:
    """Take the last rewind back."""
    with stored_timeline(rewinding.find_conversation(session)) as timeline:
        planned = timeline.plan_redo(rewinding.choices(timeline, files_only, conversation_only, force, keep))
        rewinding.carry_out(timeline, planned, dry_run=dry_run, yes=yes)
