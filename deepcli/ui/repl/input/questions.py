"""Questions to the user, one at a time. No key that was meant for the draft can answer one."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from prompt_toolkit.application import get_app

from deepcli.ui.repl.input.draft import Draft
from deepcli.ui.repl.lines import ACCENT, BOLD, DIM, Line, paragraph

WORDS = "tab"
"""The key of the choice to answer in one's own words."""
_PAUSE_AFTER_TYPING, _PAUSE_AFTER_ANSWER = 0.8, 0.3


@dataclass(frozen=True)
class Answer:
    key: str
    """Empty if the user declined."""
    words: str = ""


@dataclass
class Question:
    details: Callable[[int], list[Line]]
    """All that the user should read first, for a width."""
    choices: dict[str, str]
    """By key."""
    selected: int | None = None
    """With none, Enter does nothing."""
    details_printed: bool = False
    """They were too long for the screen, and went to the scrollback."""
    shown: bool = False
    writing: bool = False
    answer: "asyncio.Future[Answer]" = field(default_factory=asyncio.Future[Answer])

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
    def is_quiet(self) -> bool:
        """Whether the user has stopped typing, so that a question may appear."""
        now = time.monotonic()
        return now - self._draft.changed_at > _PAUSE_AFTER_TYPING and now - self._answered_at > _PAUSE_AFTER_ANSWER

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
