"""All that the agent has changed in this conversation, file by file."""

import asyncio
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container

from deepcli.errors import DeepError
from deepcli.text import counted
from deepcli.ui.repl.draw.diffs import line_counts as draw_counts
from deepcli.ui.repl.lines import BAD, BOLD, DIM, GOOD, WARNING, Line
from deepcli.ui.screens.changes import show_change, show_nothing
from deepcli.ui.screens.widgets import Menu, Note, Pager, View, key_help
from deepcli.undo import Choices, Timeline
from deepcli.undo.diffs import line_counts
from deepcli.undo.nodes import Change
from deepcli.undo.preview import INFERRED, shown


class DiffView(View[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "revert(False)"),
        Binding("f", "revert(True)"),
        Binding("u", "bring_back"),
    ]

    def __init__(self, timeline: Timeline) -> None:
        super().__init__()
        self.reverted: list[str] = []
        self._timeline = timeline
        self._changes: list[Change] = []
        self._counts: dict[Change, tuple[int, int]] = {}
        self._refused = ""
        self._files, self._diff, self._notes = Menu("Changed by the agent", "left"), Pager(), Note()

    def compose(self) -> ComposeResult:
        yield Container(self._files, self._diff, id="panes")
        yield self._notes
        yield key_help({"↑↓": "file", "pgup pgdn": "scroll", "r": "revert file", "u": "undo revert", "esc": "leave"})

    async def on_mount(self) -> None:
        await self._load([])

    @on(Menu.OptionHighlighted)
    async def _file_chosen(self, event: Menu.OptionHighlighted) -> None:
        if event.option_index == self._files.highlighted:
            await show_change(self._diff, self._timeline.journal.db, self._changes[event.option_index])

    async def action_revert(self, force: bool) -> None:
        """Force works only on the file that was just refused."""
        if self._files.highlighted is None:
            return
        path = self._changes[self._files.highlighted].path
        if force and path != self._refused:
            return
        try:
            await self._load(await asyncio.to_thread(self._revert, path, force))
        except DeepError as error:
            await self._load([(BAD, str(error))])

    async def action_bring_back(self) -> None:
        if not self.reverted:
            return
        try:
            await asyncio.to_thread(self._timeline.redo)
            await self._load([(GOOD, f"Brought back {shown(self.reverted.pop())}.")])
        except DeepError as error:
            await self._load([(BAD, str(error))])

    def _revert(self, path: str, force: bool) -> Line:
        only_this = Choices(conversation=False, force=force, only=frozenset([path]))
        planned = self._timeline.plan_rewind(self._timeline.points()[0], only_this)
        if planned.action != "rewind":
            return [(BAD, "A rewind was interrupted. Finish it with /rewind, or take it back with /redo.")]
        if planned.plan.left_out:
            return [(BAD, f"{shown(path)} was left out of the checkpoints, so it cannot be reverted.")]
        if planned.plan.conflicts and not force:
            self._refused = path
            return [
                (BAD, f"{shown(path)} changed since, and that cannot be merged. Press f to revert it all the same.")
            ]
        self._timeline.apply(planned)
        self.reverted.append(path)
        return [(GOOD, f"Reverted {shown(path)}{', and kept the later edits' * bool(planned.plan.merged)}.")]

    async def _load(self, message: Line) -> None:
        self._changes = await asyncio.to_thread(self._read)
        self._files.fill(map(self._file_line, self._changes))
        if not self._changes:
            show_nothing(self._diff, "No changes are left.")
        added, removed = (sum(self._counts[change][side] for change in self._changes) for side in (0, 1))
        total: Line = [(BOLD, f"{counted(len(self._changes), 'file')} "), *draw_counts(added, removed), ("", "  ")]
        footnote: list[Line] = [[(DIM, INFERRED)]] if any(change.inferred for change in self._changes) else []
        self._notes.show([total + message, *footnote])

    def _read(self) -> list[Change]:
        changes = [change for change in self._timeline.changes() if not change.is_of_folder]
        self._counts |= {c: line_counts(self._timeline.journal.db, c) for c in changes if c not in self._counts}
        return changes

    def _file_line(self, change: Change) -> Line:
        kind = (GOOD, "A ") if change.before is None else (BAD, "D ") if change.after is None else (WARNING, "M ")
        return [kind, ("", f"{shown(change.path)}{' *' * change.inferred} "), *draw_counts(*self._counts[change])]
