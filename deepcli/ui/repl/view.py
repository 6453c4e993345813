"""All that is on the screen besides the scrollback, and how it is stacked around the prompt."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from prompt_toolkit.application import get_app
from prompt_toolkit.utils import is_dumb_terminal

from deepcli.ui.repl.draw.status import Status, draw_greeting
from deepcli.ui.repl.input.draft import Draft, Message
from deepcli.ui.repl.input.questions import Question, Questions
from deepcli.ui.repl.input.suggestions import Suggestions
from deepcli.ui.repl.lines import ACCENT, BOLD, DIM, SPECIAL, WARNING, Line, clip, one_line
from deepcli.ui.repl.terminal.output import size_of

if TYPE_CHECKING:
    from deepcli.events import Mode
    from deepcli.ui.repl.transcript import Transcript


class View:
    def __init__(self, cwd: Path) -> None:
        self.dumb = is_dumb_terminal(os.getenv("TERM"))
        self.status = Status()
        self.transcript: Transcript | None = None
        """There is none until the settings are read, and until then nothing goes to the scrollback."""
        self.draft = Draft(cwd)
        self.suggestions = Suggestions(self.draft.buffer, cwd)
        self.questions = Questions(self.draft)
        self.waiting: list[Message] = []
        """Messages that were sent, and that the agent has not reached yet."""
        self.hint = ""
        """Stands in for the status line for a moment."""
        self.is_new = True
        self._greeting = draw_greeting(cwd, self.width)
        self._attention = False

    def begin(self, transcript: "Transcript", model: str, mode: "Mode") -> None:
        self.transcript, self.status.model = transcript, model
        self.status.start_in(mode)
        transcript.print(self._greeting)

    @property
    def width(self) -> int:
        return size_of(sys.stdout).columns

    @property
    def is_moving(self) -> bool:
        working = self.status.began is not None or bool(self.transcript and self.transcript.has_subagents)
        return not self.questions.open and (working or self.questions.asked is not None)

    def stop_waiting(self, text: str) -> Message:
        for n, message in enumerate(self.waiting):
            if message.text == text:
                return self.waiting.pop(n)
        return Message(text, text)

    def report(self, fault: str) -> None:
        if self.transcript:
            self.transcript.note(fault, "error")
        else:
            self.hint = fault

    def call_for_attention(self) -> None:
        self._attention = True
        get_app().invalidate()

    def take_call_for_attention(self) -> bool:
        called, self._attention = self._attention, False
        return called

    def above_prompt(self, height: int) -> list[Line]:
        """Never more than `height` lines, since what scrolls off the top could not be taken back."""
        question = self.questions.asked
        if not self.transcript:
            lines = [[], *self._greeting]
        elif question and (question.shown or self.questions.may_appear):
            lines = self._question(question, self.transcript, height - 2)
        else:
            lines = self.transcript.moving()
            if question and self.draft.is_being_typed:
                lines += [[], clip([(WARNING, "? "), (DIM, "A question waits for a pause in your typing")], self.width)]
        if self.waiting:
            lines += [[], *(clip([(DIM, f"↳ {one_line(each.typed[:500])}")], self.width) for each in self.waiting)]
        return [*lines, []][-max(height, 1) :]

    def prompt_mark(self) -> Line:
        question = self.questions.open
        colour = WARNING if question else SPECIAL if self.draft.text.startswith("!") else ACCENT
        return [(DIM if question and not question.writing else f"{BOLD} {colour}", "❯ ")]

    def placeholder(self) -> Line:
        shown = self.is_new and not self.draft.text
        return clip([(DIM, "Ask anything · / commands · @ files · ! shell")], self.width - 3) if shown else []

    def below_prompt(self) -> list[Line]:
        width = self.width
        footer = clip([(DIM, f"  {self.hint}")], width) if self.hint else self.status.draw(width)
        return [[(DIM, "─" * width)], *(self.suggestions.draw(width) or [footer])]

    def _question(self, question: Question, transcript: "Transcript", height: int) -> list[Line]:
        if self.draft.text and not question.shown:
            question.selected = None  # an Enter is meant for the draft
        choices = question.draw_choices(self.width)
        details = [] if question.details_printed else question.details(self.width)
        if details and (self.dumb or len(details) + len(choices) > height):
            transcript.print(details + choices if self.dumb else details)
            question.details_printed, details = True, []
        if not question.shown:
            question.shown = self._attention = True
        return [[], *details, *choices] if details else choices
