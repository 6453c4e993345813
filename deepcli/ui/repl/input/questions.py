"""Questions to the user, one at a time. No key that was meant for the draft can answer one."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple

from prompt_toolkit.application import get_app

from deepcli.ui.repl.input.draft import Draft
from deepcli.ui.repl.lines import ACCENT, BOLD, DIM, Line, paragraph

WORDS = "tab"
"""The key of the choice to answer in one's own words."""
_PAUSE_AFTER_ANSWER = 0.3


class Answer(NamedTuple):
    key: str
    """Empty if the user declined."""
    words: str = ""


class Question:
    def __init__(self, details: Callable[[int], list[Line]], choices: dict[str, str]) -> None:
        self.details = details
        """All that the user should read first, for a width."""
        self.choices = choices
        """By key."""
        self.selected: int | None = None
        """With none, Enter does nothing."""
        self.details_printed = False
        """They were too long for the screen, and went to the scrollback."""
        self.shown = self.writing = False
        self.answer = asyncio.Future[Answer]()

    def move(self, step: int) -> None:
        self.selected = (min(step, 0) if self.selected is None else self.selected + step) % len(self.choices)

    def draw_choices(self, width: int) -> list[Line]:
        if self.writing:
            return [[], [(DIM, "  enter to answer · esc to go back")]]
        column = max(map(len, self.choices))
        lines: list[Line] = [[]]
        for n, (key, label) in enumerate(self.choices.items()):
            mark: Line = [(f"{BOLD} {ACCENT}", f"{'▸' if n == self.selected else ' '} {key:<{column}}  ")]
            lines += paragraph(label, width, BOLD if n == self.selected else "", mark)
        return lines


class Questions:
    def __init__(self, draft: Draft) -> None:
        self.asked: Question | None = None
        self._draft = draft
        self._turn = asyncio.Lock()
        self._answered_at = 0.0

    @property
    def open(self) -> Question | None:
        """The question that is on the screen and takes keys."""
        question = self.asked
        return question if question and question.shown and not question.answer.done() else None

    @property
    def may_appear(self) -> bool:
        """Not while the user types, nor so soon after an answer that a repeated key would answer again."""
        return not self._draft.is_being_typed and time.monotonic() - self._answered_at > _PAUSE_AFTER_ANSWER

    async def ask(self, question: Question) -> Answer:
        async with self._turn:
            self.asked = question
            get_app().invalidate()
            try:
                return await question.answer
            finally:
                self.asked = None
                get_app().invalidate()

    def answer(self, key: str, words: str = "") -> None:
        if not (question := self.open):
            return
        if key == WORDS and not words:
            question.writing = True
        else:
            self._answered_at = time.monotonic()
            question.answer.set_result(Answer(key, words))
