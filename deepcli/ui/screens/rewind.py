"""The timeline, beside what going back to each point would do."""

import asyncio
from dataclasses import replace
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical

from deepcli.errors import DeepError
from deepcli.ui.repl.lines import ACCENT, BAD, BOLD, DIM, SPECIAL, WARNING, Line
from deepcli.ui.screens.changes import show_change, show_nothing
from deepcli.ui.screens.widgets import Menu, Note, Pager, View, key_help
from deepcli.undo import Choices, Point, Rewind, Timeline
from deepcli.undo.nodes import Change, lineage
from deepcli.undo.preview import INFERRED, check, describe, one_line, shown, warnings

_SCOPES = {(True, True): "files and conversation", (True, False): "files only", (False, True): "conversation only"}


class RewindView(View[Rewind]):
    """Ends with the rewind that the user agreed to, not yet made."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "accept", priority=True),
        Binding("space", "keep"),
        Binding("m", "next_scope"),
        Binding("f", "force"),
    ]
    CSS = View.CSS + "#files { height: auto; max-height: 40%; }"

    def __init__(self, timeline: Timeline) -> None:
        super().__init__()
        self._timeline, self._points = timeline, timeline.points()
        self._choices = Choices()
        self._planned: Rewind | None = None
        self._listed: list[Change] = []
        self._asked_about_git = False
        self._timeline_menu, self._files = Menu("Go back to before", "left"), Menu("Files", "files")
        self._diff, self._notes = Pager(), Note()

    def compose(self) -> ComposeResult:
        yield Container(self._timeline_menu, Vertical(self._files, self._diff), id="panes")
        yield self._notes
        keys = {"enter": "rewind", "tab": "files", "space": "keep file", "m": "what goes back", "f": "force"}
        yield key_help(keys | {"esc": "leave"})

    def on_mount(self) -> None:
        last_turn = max((n for n, point in enumerate(self._points) if point.kind == "turn"), default=0)
        self._timeline_menu.fill(map(_point_line, self._points), last_turn)

    @on(Menu.OptionHighlighted, "#left")
    async def _point_chosen(self, event: Menu.OptionHighlighted) -> None:
        if event.option_index == self._timeline_menu.highlighted:  # else the user has moved on already
            await self._plan()

    @on(Menu.OptionHighlighted, "#files")
    async def _file_chosen(self) -> None:
        if change := self._highlighted_file():
            await show_change(self._diff, self._timeline.journal.db, change)

    async def action_keep(self) -> None:
        if change := self._highlighted_file():
            self._choices = replace(self._choices, keep=self._choices.keep ^ {change.path})
            await self._plan()

    async def action_next_scope(self) -> None:
        scopes = list(_SCOPES)
        files, conversation = scopes[
            (scopes.index((self._choices.files, self._choices.conversation)) + 1) % len(scopes)
        ]
        self._choices = replace(self._choices, files=files, conversation=conversation)
        await self._plan()

    async def action_force(self) -> None:
        self._choices = replace(self._choices, force=not self._choices.force)
        await self._plan()

    def action_accept(self) -> None:
        if not (planned := self._planned) or (planned.action == "rewind" and planned.point != self._point()):
            return  # its preview has not been shown yet
        try:
            check(planned)
        except DeepError:
            self._explain(planned, "Press f to go ahead all the same, or space on a file to keep it as it is.")
            return
        if planned.git_moved and not self._asked_about_git:
            self._asked_about_git = True
            self._explain(planned, "Press enter again to restore the files under that HEAD.")
            return
        self.exit(planned)

    async def _plan(self) -> None:
        """The list comes from a forced plan that keeps nothing, so that conflicting and kept files are in it."""
        point, choices, self._planned, self._asked_about_git = self._point(), self._choices, None, False
        try:
            whole = await asyncio.to_thread(
                self._timeline.plan_rewind, point, replace(choices, keep=frozenset(), force=True)
            )
            if choices.keep or whole.plan.conflicts:
                planned = await asyncio.to_thread(self._timeline.plan_rewind, point, choices)
            else:
                planned = replace(whole, choices=choices)
        except DeepError as error:
            self._notes.show([[(BAD, str(error))]])
            return
        self._planned, self._listed = planned, whole.plan.moves
        self._files.fill(_file_line(whole, move, choices) for move in self._listed)
        self._files.display = bool(self._listed)
        if not self._listed:
            show_nothing(self._diff, "No file changes.")
        self._explain(planned)

    def _explain(self, planned: Rewind, prompt: str = "") -> None:
        scope = _SCOPES[self._choices.files, self._choices.conversation]
        title = "Finish the interrupted rewind: " if planned.action == "finish" else "Rewind "
        forced = ", even over later changes" * self._choices.force
        lines: list[Line] = [[(BOLD, title), (f"{BOLD} {ACCENT}", scope), (f"{BOLD} {BAD}", forced)]]
        lines += [[(f"{BOLD} {BAD}", prompt)]] if prompt else []
        lines += [[(WARNING, warning)] for warning in warnings(planned)]
        lines += [[(DIM, INFERRED)]] if any(move.inferred for move in self._listed) else []
        self._notes.show(lines)

    def _point(self) -> Point:
        return self._points[self._timeline_menu.highlighted or 0]

    def _highlighted_file(self) -> Change | None:
        at = self._files.highlighted
        return self._listed[at] if at is not None and at < len(self._listed) else None


def _point_line(point: Point) -> Line:
    match point.kind:
        case "turn":
            return [(ACCENT, f"{point.name} "), ("", one_line(point.label))]
        case "call":
            return [(DIM, f"  {point.name} {one_line(point.label)}")]
        case "checkpoint":
            return [(SPECIAL, f"  ◆ {one_line(point.name)}")]


def _file_line(rewind: Rewind, move: Change, choices: Choices) -> Line:
    if not choices.keep.isdisjoint(lineage(move.path)):
        return [(DIM, f"[ ] keep     {shown(move.path)}")]
    return [(BAD if move.path in rewind.plan.conflicts else "", f"[x] {describe(rewind, move)}")]
