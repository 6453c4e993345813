"""`deep sessions`."""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from deepcli.app import export as exporting
from deepcli.app.settings.sources import find_root
from deepcli.cli.rewinding import find_conversation
from deepcli.log import Log
from deepcli.paths import data_dir
from deepcli.text import plain
from deepcli.undo import stored_timeline

app = typer.Typer(help="Find, read, export and delete stored conversations.", no_args_is_help=True)

Id = Annotated[str | None, typer.Argument(help="An id, or the start of one. By default, this folder's latest.")]
_SHOWN_OF_A_RESULT = 1500


@app.command("list")
def list_(
    words: Annotated[list[str] | None, typer.Argument(help="Only those in which this was said.")] = None,
    search: Annotated[str, typer.Option("--search", "-s", metavar="TEXT", help="The same, as a flag.")] = "",
    everywhere: Annotated[bool, typer.Option("--all", "-a", help="Those of other folders too.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print an array of objects.")] = False,
) -> None:
    """This folder's conversations, newest first."""
    text = search or " ".join(words or ())
    found = Log.of_user().conversations(None if everywhere else find_root(Path.cwd()), containing=text)
    if as_json:
        print(json.dumps([exporting.summary(conversation) for conversation in found], indent=2))
        return
    for conversation in found:
        print(exporting.summary_line(conversation) + everywhere * f"  ({plain(conversation.project)})")
    if not found:
        where = "." if everywhere else " in this folder. --all looks in the others too."
        print(f"No conversation{' matches' * bool(text)}{where}", file=sys.stderr)


@app.command()
def show(id: Id = None) -> None:
    """Print a conversation, with long results shortened."""
    print(exporting.as_markdown(find_conversation(id), result_limit=_SHOWN_OF_A_RESULT), end="")


@app.command()
def export(
    id: Id = None,
    format: Annotated[
        Literal["markdown", "md", "json", "html"] | None,
        typer.Option("--format", "-f", help="By default, what the file's name suggests, or Markdown."),
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A file, in place of standard output.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write out a whole conversation."""
    conversation, chosen = find_conversation(id), "markdown" if format == "md" else format
    if output:
        exporting.save(conversation, output, chosen, replace=force)
    else:
        print(exporting.render(conversation, chosen or "markdown"), end="")


@app.command()
def delete(
    ids: Annotated[list[str], typer.Argument(help="Ids, or the start of each.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Erase conversations, and the earlier versions of files that they could have restored."""
    log = Log.of_user()
    for conversation in [log.open(id) for id in ids]:
        if yes or not sys.stdin.isatty() or typer.confirm(f"Delete {exporting.summary_line(conversation)}?", err=True):
            log.delete(conversation)
            shutil.rmtree(data_dir("spill") / conversation.id, ignore_errors=True)
            if os.path.isdir(conversation.project):
                with stored_timeline(conversation) as timeline:
                    timeline.forget_deleted_calls()
            print(f"Deleted {conversation.id}.")
