"""A changed file, as the rewind and the diff review show it."""

import asyncio
from itertools import islice

from deepcli.ui.repl.draw.diffs import draw_diff
from deepcli.ui.repl.lines import DIM, paragraph
from deepcli.ui.screens.widgets import Pager
from deepcli.undo.database import Database
from deepcli.undo.diffs import unified
from deepcli.undo.nodes import Change
from deepcli.undo.preview import shown

_MAX_LINES, _MAX_LINE_LENGTH = 3000, 2000


async def show_change(pager: Pager, db: Database, change: Change) -> None:
    def read() -> str:
        lines = list(islice(unified(db, change), _MAX_LINES + 1))
        if len(lines) > _MAX_LINES:
            lines[-1] = f"(only the first {_MAX_LINES:,} lines are shown)"
        return "\n".join(line if len(line) <= _MAX_LINE_LENGTH else f"{line[:_MAX_LINE_LENGTH]}…" for line in lines)

    diff = await asyncio.to_thread(read) or ("(a folder)" if change.is_of_folder else "(an empty file)")
    pager.show(shown(change.path), lambda width: draw_diff(diff, width))


def show_nothing(pager: Pager, why: str) -> None:
    pager.show("", lambda width: paragraph(why, width, DIM))
