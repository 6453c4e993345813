"""`deep batch FILE`."""

import json
import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from deepcli.cli.flags import Flags, with_flags
from deepcli.cli.run import read_schema
from deepcli.cli.worker import Address, Queue, needs_temporal
from deepcli.errors import UsageError
from deepcli.fleet.batch import Engine, batch_in, in_this_process, planned, run_all
from deepcli.fleet.git import Checkout
from deepcli.fleet.store import Batch, Plan
from deepcli.fleet.tasks import Task, from_lines, from_template, read_text
from deepcli.paths import data_dir
from deepcli.ui.batch import BatchPrinter, until_signalled
from deepcli.ui.headless import OutputFormat

app = typer.Typer()
_JOBS = {"local": 4, "temporal": 1_000}
_NAMES_SHOWN = 20


@app.command()
@with_flags
def batch(
    flags: Flags,
    source: Annotated[
        Path | None, Argument(metavar="[FILE]", help='Lines of {"id": …, "prompt": …} or, with --glob, a template.')
    ] = None,
    glob: Annotated[str | None, Option(metavar="PATTERN", help="A task for each file or folder that matches.")] = None,
    prompt: Annotated[str | None, Option(metavar="TEMPLATE", help="In place of FILE. {path} is the match.")] = None,
    setup: Annotated[str | None, Option(metavar="COMMAND", help="Prepares each worktree.")] = None,
    jobs: Annotated[
        int | None, Option("--jobs", "-j", min=1, help="Tasks at once: 4, or 1,000 on Temporal.", show_default=False)
    ] = None,
    store: Annotated[Path | None, Option(metavar="FOLDER", file_okay=False, help="For patches and results.")] = None,
    fresh: Annotated[bool, Option("--fresh", help="Drop this batch's patches, and do all tasks again.")] = False,
    redo_refused: Annotated[bool, Option("--redo-refused", help="Start over where a call was refused.")] = False,
    engine: Annotated[Literal["local", "temporal"], Option(help="This process, or workers.")] = "local",
    address: Address = None,
    queue: Queue = "deep",
    output_format: Annotated[OutputFormat | None, Option(help="Text on a terminal, and else json.")] = None,
    json_schema: Annotated[Path | None, Option(metavar="FILE", help="Each answer must fit this schema.")] = None,
) -> None:
    """Do many tasks, each in a git worktree, for a patch and a result line. Run it again to finish what is left."""
    if flags.resume:
        raise UsageError("A batch has no --resume: the same command goes on where it stopped.")
    if (source is None) == (prompt is None) or (prompt and not glob):
        raise UsageError("Give a FILE of tasks, or --glob with a template: in FILE, or after --prompt.")
    if engine == "temporal" and not store:
        raise UsageError("--engine temporal needs --store FOLDER, a folder that the workers can reach too.")
    config, printer = flags.load_config(), BatchPrinter(output_format or ("text" if sys.stdout.isatty() else "json"))
    file = (config.cwd / (source or "")).resolve()
    schema = read_schema(config.cwd / json_schema) if json_schema else None

    def start(folder: Batch, plan: Plan) -> AbstractAsyncContextManager[Engine]:
        if engine == "local":
            return in_this_process(folder, plan, config, printer.event)
        with needs_temporal():
            from deepcli.fleet.temporal import on_temporal
        printer.warn(f"Tasks wait in the queue {queue} for `deep worker --store {folder.folder.parent}`.")
        return on_temporal(folder, plan, address, queue)

    async def work() -> int:
        checkout = await Checkout.around(config.cwd)
        if glob:
            tasks = from_template(prompt or read_text(file), glob, config.cwd, await checkout.files_in(config.cwd))
        else:
            tasks = from_lines(file)
        folder = batch_in(
            (config.cwd / store).resolve() if store else data_dir("batches"),
            checkout,
            file.stem if source else "glob",
            [file, config.cwd, glob, prompt],
        )
        for warning in [*config.warnings, *_left_out(await checkout.uncommitted())]:
            printer.warn(warning)
        redo = tasks if redo_refused else []
        with planned(
            folder, checkout, config, setup=setup, schema=schema, files=flags.files, fresh=fresh, redo_if_refused=redo
        ) as plan:
            return await _finish(folder, plan, tasks, start, jobs or _JOBS[engine], printer)

    raise typer.Exit(until_signalled(work()))


async def _finish(
    folder: Batch,
    plan: Plan,
    tasks: list[Task],
    start: Callable[[Batch, Plan], AbstractAsyncContextManager[Engine]],
    jobs: int,
    printer: BatchPrinter,
) -> int:
    for line in filter(None, (folder.finished(task, plan) for task in tasks)):
        printer.result(line)
    left = [task for task in tasks if task.id not in printer.lines]
    if printer.lines:
        printer.warn(f"{len(printer.lines)} of {len(tasks)} tasks were finished before. --fresh does them again.")
    try:
        if left:
            async with start(folder, plan) as engine:
                with printer.bar(len(tasks)):
                    await run_all(folder, left, engine, jobs, printer.result)
    finally:
        if lines := [printer.lines[task.id] for task in tasks if task.id in printer.lines]:
            folder.write("results.jsonl", "".join(f"{json.dumps(line)}\n" for line in lines).encode())
            unfinished = len(tasks) - sum(not line["is_error"] for line in lines)
            again = f" Run it again to go on with the {unfinished} unfinished." if unfinished else ""
            if any(line["exit_code"] == 4 for line in lines):
                again += " To start those with refused calls over, allow the calls and add --redo-refused."
            printer.warn(f"{printer.summary}. Patches and results are in {folder.folder}.{again}")
    return printer.exit_code


def _left_out(paths: list[str]) -> list[str]:
    more = f" and {len(paths) - _NAMES_SHOWN} more" if len(paths) > _NAMES_SHOWN else ""
    named = ", ".join(paths[:_NAMES_SHOWN]) + more
    return [f"Tasks start from the last commit, without your uncommitted changes to: {named}"] if paths else []
