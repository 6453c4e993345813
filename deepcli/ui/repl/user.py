"""The `User` that the agent asks: approvals, plans and multiple choice, as questions on the screen."""

import json
from collections.abc import Iterator
from itertools import count

from deepcli.errors import DeepError
from deepcli.questions import Approval, Decision, PlanDecision
from deepcli.text import spelled_out
from deepcli.ui.repl.draw.calls import verb_for
from deepcli.ui.repl.draw.diffs import draw_diff
from deepcli.ui.repl.input.questions import WORDS, Question, Questions
from deepcli.ui.repl.lines import BOLD, DIM, WARNING, Line, one_line, paragraph, wrap
from deepcli.ui.repl.terminal.handover import edit_text
from deepcli.ui.repl.transcript import Transcript

_MARK: Line = [(f"{BOLD} {WARNING}", "? ")]
_INDENT: Line = [("", "  ")]
_SHOWN_AS_DIFF = {"content", "old_text", "new_text", "replace_all"}


class TerminalUser:
    def __init__(self, questions: Questions, transcript: Transcript) -> None:
        self._questions, self._transcript = questions, transcript

    async def approve(self, approval: Approval) -> Decision:
        always = {"a": f"Yes, and always allow {spelled_out(', '.join(approval.always))}"} if approval.always else {}
        question = Question(
            lambda width: _draw(approval, width), {"y": "Yes", **always, "n": "No", WORDS: "No, and say why"}
        )
        with self._transcript.awaiting_approval(approval.agent, approval.call_id) as call:
            answer = await self._questions.ask(question)
        if call:
            call.reviewed = question.details_printed
        return Decision(allow=answer.key in ("y", "a"), always=answer.key == "a", feedback=answer.words)

    async def review_plan(self, plan: str) -> PlanDecision:
        choices = {"y": "Yes", "e": "Edit it first", "n": "No, keep planning", WORDS: "No, and say what to change"}
        self._transcript.say(plan)
        while (answer := await self._questions.ask(_question("Go ahead with this plan?", choices))).key == "e":
            try:
                plan = await edit_text(plan)
                self._transcript.say(plan)
            except DeepError as error:
                self._transcript.note(str(error), "error")
        verdict = "Plan approved." if answer.key == "y" else f"Plan not approved. {answer.words}"
        self._transcript.note(verdict)
        return PlanDecision(answer.key == "y", plan, answer.words)

    async def choose(self, question: str, options: list[str], *, free_text: bool = False) -> str | None:
        """Two options and no other way out are a confirmation, which takes the keys that an approval takes."""
        keys = "yn" if len(options) == 2 and not free_text else map(str, count(1))
        by_key = dict(zip(keys, options, strict=False))
        asked = _question(question, by_key | ({WORDS: "Something else"} if free_text or not options else {}))
        asked.selected, asked.writing = 0, not options
        answer = await self._questions.ask(asked)
        return by_key.get(answer.key) or answer.words or None


def _question(text: str, choices: dict[str, str]) -> Question:
    return Question(lambda width: paragraph(text, width, BOLD, _MARK), choices)


def _draw(approval: Approval, width: int) -> list[Line]:
    """All that the call would do, with nothing cut short and no character hidden."""
    first, *more = spelled_out(approval.subject).replace("\n", " ↵\n").expandtabs(4).split("\n")
    lines = wrap([(f"{BOLD} {WARNING}", verb_for(approval.tool)), (BOLD, f" {first}")], width, _MARK)
    for style, text in [*((BOLD, line) for line in more), *(("", line) for line in _other_arguments(approval))]:
        lines += wrap([(style, text)], width, _INDENT)
    lines += draw_diff(approval.diff, width) if approval.diff else []
    by = f" Asked by {approval.agent}." if approval.agent else ""
    return [*lines, [], *paragraph(approval.reason + by, width, DIM, _INDENT)]


def _other_arguments(approval: Approval) -> Iterator[str]:
    for name, value in approval.args.items():
        shown = value == approval.subject or (approval.diff and name in _SHOWN_AS_DIFF)
        routine = value is None or (approval.tool == "execute" and value is not True)
        if not (shown or routine):
            yield spelled_out(f"{one_line(name)}: {json.dumps(value, ensure_ascii=False, default=str)}")
