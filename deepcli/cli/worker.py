"""`deep worker`."""

from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from deepcli.errors import UsageError
from deepcli.ui.batch import BatchPrinter, until_signalled

app = typer.Typer()
Address = Annotated[str | None, Option(metavar="HOST:PORT", help="Temporal's server, if not in TEMPORAL_ADDRESS.")]
Queue = Annotated[str, Option(metavar="NAME", help="Temporal's task queue.")]


@contextmanager
def needs_temporal() -> Generator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name != "temporalio":
            raise
        raise UsageError("This needs Temporal's package. Add it with: pip install 'deepcli[temporal]'") from None


@app.command()
def worker(
    store: Annotated[Path, Option(metavar="FOLDER", file_okay=False, resolve_path=True, help="That of `deep batch`.")],
    repository: Annotated[str | None, Option(metavar="PATH|URL", help="If it is elsewhere for this machine.")] = None,
    jobs: Annotated[int, Option("--jobs", "-j", min=1, help="Tasks at once.")] = 4,
    trust: Annotated[bool, Option("--trust", help="Use the repository's hooks, servers and rules.")] = False,
    address: Address = None,
    queue: Queue = "deep",
) -> None:
    """Take tasks of `deep batch --engine temporal`, with this machine's keys, until stopped."""
    with needs_temporal():
        from deepcli.fleet.temporal import connect, serve
    printer = BatchPrinter("text")
    if repository and Path(repository).exists():
        repository = str(Path(repository).resolve())

    async def work() -> int:
        from deepcli.app.settings import load_config
        from deepcli.app.startup import settling

        client = await connect(address)
        with settling():
            from deepcli.fleet.workshop import Workshop

        workshop = Workshop(
            lambda plan, tree: load_config(tree.cwd, plan.settings, trust=trust), printer.event, repository
        )
        async with workshop:
            printer.warn(f"Taking tasks from the queue {queue}, {jobs} at once.")
            await serve(workshop, store, client, queue, jobs)
        return 0

    raise typer.Exit(until_signalled(work()))
