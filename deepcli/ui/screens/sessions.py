"""This folder's conversations: search them, read how each ended, and pick one."""

import asyncio
from datetime import datetime
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.widgets import Input

from deepcli.app.export import transcript
from deepcli.log import Conversation
from deepcli.text import counted, shorten
from deepcli.ui.repl.lines import ACCENT, DIM, Line, one_line
from deepcli.ui.repl.markdown import render_markdown
from deepcli.ui.screens.changes import show_nothing
from deepcli.ui.screens.widgets import Menu, Pager, View, key_help

_TURNS_SHOWN, _CHARACTERS_SHOWN = 3, 20_000


class SessionsView(View[Conversation]):
    """Ends with the conversation to go on with. The search keeps the keyboard, and the arrows move in the list."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "resume", priority=True),
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
    ]

    def __init__(self, current: Conversation) -> None:
        super().__init__()
        self._current = current
        self._found: list[Conversation] = []
        self._search = Input(placeholder="Search what was said")
        self._list, self._preview = Menu("Conversations", "left"), Pager()
        self._list.can_focus = self._preview.can_focus = False

    def compose(self) -> ComposeResult:
        yield self._search
        yield Container(self._list, self._preview, id="panes")
        yield key_help({"enter": "resume", "↑↓": "choose", "pgup pgdn": "scroll", "esc": "leave"})

    async def on_mount(self) -> None:
        await self._find("")

    @on(Input.Changed)
    async def _typed(self, event: Input.Changed) -> None:
        if event.value == self._search.value:  # else the user has typed on
            await self._find(event.value.strip())

    @on(Menu.OptionHighlighted)
    async def _chosen(self, event: Menu.OptionHighlighted) -> None:
        if event.option_index != self._list.highlighted:
            return
        conversation = self._found[event.option_index]
        text = await asyncio.to_thread(transcript, conversation, result_limit=0, last_turns=_TURNS_SHOWN)
        shown = shorten(text, _CHARACTERS_SHOWN, head_share=0.2)
        self._preview.show(conversation.id, lambda width: render_markdown(shown, width))

    def action_move(self, step: int) -> None:
        if self._list.highlighted is not None:
            self._list.highlighted = (self._list.highlighted + step) % len(self._found)

    def action_resume(self) -> None:
        if self._list.highlighted is not None:
            self.exit(self._found[self._list.highlighted])

    async def _find(self, text: str) -> None:
        self._found = await asyncio.to_thread(self._current.log.conversations, self._current.project, containing=text)
        self._list.border_title = counted(len(self._found), "conversation")
        self._list.fill(map(self._line, self._found), 0)
        if not self._found:
            show_nothing(self._preview, "No conversation in this folder matches.")

    def _line(self, conversation: Conversation) -> Line:
        updated = datetime.fromtimestamp(conversation.updated)
        when = f"{updated:%H:%M}" if updated.date() == datetime.now().date() else f"{updated:%b %d}"
        return [
            (DIM, f"{when:<6} "),
            (ACCENT, "● " * (conversation.id == self._current.id)),
            ("", one_line(conversation.title)),
        ]
