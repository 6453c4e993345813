"""`deep cost`: what the stored conversations have cost."""

import json
from collections import defaultdict
from datetime import date
from pathlib import Path
from typing import Annotated, Any

import typer

from deepcli.app.settings.sources import find_root
from deepcli.app.spend import COLUMNS, cells, cost_of, remarks, spender
from deepcli.ledger import Charge, Totals
from deepcli.log import Log
from deepcli.text import plain

app = typer.Typer()
_SPLITS = ("day", "project", "model", "agent")


@app.command()
def cost(
    days: Annotated[
        int | None, typer.Option(min=1, help="Only today and the days before it, this many in all.")
    ] = None,
    here: Annotated[bool, typer.Option("--here", help="Only the project that this folder is in.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show spend by day, project, model and subagent."""
    log, total, root = Log.of_user(), Totals(), here and str(find_root(Path.cwd()))
    projects = {conversation.id: conversation.project for conversation in log.conversations()}
    splits = {name: defaultdict[str, Totals](Totals) for name in _SPLITS}
    for entry in log.entries("charge"):
        day, project = date.fromtimestamp(entry.time), projects.get(entry.conversation, "(deleted)")
        if (days and (date.today() - day).days >= days) or (root and project != root):
            continue
        total.add(charge := Charge.from_json(json.loads(entry.json)))
        for name, label in zip(_SPLITS, (day.isoformat(), project, charge.model, spender(charge)), strict=True):
            splits[name][label].add(charge)

    if as_json:
        by = {f"by_{name}": {label: _json(part) for label, part in split.items()} for name, split in splits.items()}
        print(json.dumps(_json(total) | by))
    elif not total.requests:
        print("Nothing has been spent: $0.00.")
    else:
        print(*_tables(splits), f"Total: {cost_of(total)}", *remarks(total), sep="\n")


def _json(totals: Totals) -> dict[str, Any]:
    counts = ("requests", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
    usd = None if totals.microcents is None else totals.microcents / 1e6
    return {name: getattr(totals, name) for name in counts} | {
        "cost_microcents": totals.microcents,
        "total_cost_usd": usd,
    }


def _tables(splits: dict[str, defaultdict[str, Totals]]) -> list[str]:
    """One table for each split, with their columns in line."""
    tables = [
        [[name.capitalize(), *COLUMNS], *([plain(label), *cells(part)] for label, part in split.items())]
        for name, split in splits.items()
    ]
    first, *rest = (max(map(len, column)) for column in zip(*(row for table in tables for row in table), strict=True))
    return [
        "".join("  ".join([label.ljust(first), *map(str.rjust, numbers, rest)]) + "\n" for label, *numbers in table)
        for table in tables
    ]
