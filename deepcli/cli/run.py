"""`deep run PROMPT`."""

import json
import os
import re
import select
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from deepcli.cli.flags import Flags, with_flags
from deepcli.errors import DeepError, UsageError
from deepcli.text import decode
from deepcli.ui.headless import OutputFormat, Printer, run_once

app = typer.Typer()
MAX_PIPED_BYTES = 10_000_000
_PIPE_PATIENCE = 5
"""Seconds that a pipe may stay silent before a run that has a prompt starts without it."""


class _Run(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """A script that asked for JSON gets it for a wrong flag too."""
        wants_json = re.search(r"--output-format[ =](stream-)?json", " ".join(args))
        try:
            return super().parse_args(ctx, args)
        except typer.TyperException as error:
            if not wants_json:
                raise
            raise typer.Exit(Printer("json").fail(UsageError(error.format_message()))) from None


@app.command(cls=_Run)
@with_flags
def run(
    flags: Flags,
    prompt: Annotated[
        list[str] | None, typer.Argument(metavar="[PROMPT]", help="The task. Piped input is appended to it.")
    ] = None,
    output_format: Annotated[OutputFormat, typer.Option(help="The answer, one object, or an event a line.")] = "text",
    json_schema: Annotated[Path | None, typer.Option(metavar="FILE", help="The answer must fit this schema.")] = None,
) -> None:
    """Do one task, with no questions. The answer goes to standard output, and progress to standard error."""
    printer = Printer(output_format)
    try:
        config = flags.load_config()
        schema = read_schema(flags.cwd / json_schema) if json_schema else None
        task = _with_piped_input(prompt or [], printer)
        resume = flags.conversation_id(config)
        code = run_once(config, task, printer, files=flags.files, resume=resume, schema=schema)
    except DeepError as error:
        code = printer.fail(error)
    raise typer.Exit(code)


def _with_piped_input(words: list[str], printer: Printer) -> str:
    insists = words[-1:] in ([], ["-"])
    prompt = " ".join(words[:-1] if insists else words)
    piped = b""
    if sys.stdin and not sys.stdin.isatty():
        if insists or not prompt or select.select([sys.stdin], [], [], _PIPE_PATIENCE)[0]:
            piped = sys.stdin.buffer.read(MAX_PIPED_BYTES + 1)
        else:
            printer.warn(
                f"Standard input was silent for {_PIPE_PATIENCE} s, so it is left out. "
                "To wait for it, give `-` after the prompt. To start at once, add `</dev/null`."
            )
    if len(piped) > MAX_PIPED_BYTES:
        raise UsageError("The piped input is over 10 MB. Save it to a file, and name that in the prompt.")
    if not (task := f"{decode(os.fsencode(prompt))}\n\n{decode(piped)}".strip()):
        raise UsageError('There is no prompt. Give one as `deep run "PROMPT"`, or pipe it in.')
    return task


def read_schema(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"--json-schema: cannot read {path} as JSON: {error}") from error
