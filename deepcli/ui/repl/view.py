"""All that is on the screen besides the scrollback, and how it is stacked around the prompt."""

import os
import sys

from prompt_toolkit.application import get_app
from prompt_toolkit.utils import is_dumb_terminal

from deepcli.app.config import Config
from deepcli.app.models import model_name
from deepcli.ui.repl.draw.status import Status
from deepcli.ui.repl.input.draft import Draft, Message
from deepcli.ui.repl.input.questions import Question, Questions
from deepcli.ui.repl.input.suggestions import Suggestions
from deepcli.ui.repl.lines import ACCENT, BOLD, DIM, SPECIAL, WARNING, Line, clip, one_line
from deepcli.ui.repl.terminal.output import size_of
from deepcli.ui.repl.transcript import Transcript


class View:
    def __init__(self, config: Config) -> None:
        self.dumb = is_dumb_terminal(os.getenv("TERM"))
        self.status = Status(config.permission_mode, model_name(config))
        self.transcript = Transcript(self.status, lambda: self.width)
        self.draft = Draft(config.cwd, config.root)
        self.suggestions = Suggestions(self.draft.buffer, config.cwd)
        self.questions = Questions(self.draft)
        self.waiting: list[Message] = []
        """Messages that were sent, and that the agent has not reached yet."""
        self.hint = ""
        """Stands in for the status line for a moment."""
        self.is_new = True
        self._attention = False

    @property
    def width(self) -> int:
        return size_of(sys.stdout).columns

    @property
    def is_moving(self) -> bool:
        working = self.status.began is not None or self.transcript.has_subagents
        return not self.questions.open and (working or self.questions.asked is not None)

    def call_for_attention(self) -> None:
        self._attention = True
        get_app().invalidate()

    def take_call_for_attention(self) -> bool:
        called, self._attention = self._attention, False
        return called

    def above_prompt(self, height: int) -> list[Line]:
        """Never more than `height` lines, since what scrolls off the top could not be taken back."""
        question = self.questions.asked
        if question and (question.shown or self.questions.is_quiet):
            lines = self._question(question, height - 2)
        else:
            lines = self.transcript.moving()
            if question:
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

    def _question(self, question: Question, height: int) -> list[Line]:
        if self.draft.text and not question.shown:
            question.selected = None  # an Enter is meant for the draft
        choices = question.draw_choices(self.width)
        details = [] if question.details_printed else question.details(self.width)
        if details and (self.dumb or len(details) + len(choices) > height):
            self.transcript.print(details + choices if self.dumb else details)
            question.details_printed, details = True, []
        if not question.shown:
            question.shown = self._attention = True
        return [[], *details, *choices] if details else choices
