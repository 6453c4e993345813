"""The conversation as the user sees it. Events go in; out come finished lines, once, and the few that still move."""

import time
from collections import deque
from collections.abc import Callable, Generator
from contextlib import contextmanager

from deepcli import events
from deepcli.events import Event, Todo
from deepcli.ui.repl.draw.activity import Activity
from deepcli.ui.repl.draw.calls import Call
from deepcli.ui.repl.draw.ending import draw_ending
from deepcli.ui.repl.draw.reply import Answer, Thinking
from deepcli.ui.repl.draw.status import Status
from deepcli.ui.repl.draw.subagents import Subagent, draw_tree
from deepcli.ui.repl.draw.todos import draw_todos
from deepcli.ui.repl.lines import ACCENT, BAD, BOLD, DIM, WARNING, Line, clip, one_line, paragraph, text_of
from deepcli.ui.repl.markdown import render_markdown
from deepcli.ui.repl.markdown.inline import inline

_SHOWN_ELSEWHERE = {"write_todos", "exit_plan_mode"}
_NOTES = {"info": (DIM, "· "), "warning": (WARNING, "! "), "error": (BAD, "✗ ")}


class Transcript:
    def __init__(self, status: Status, width: Callable[[], int]) -> None:
        self.status = status
        self._todos: list[Todo] = []
        self._calls: dict[tuple[str, str], Call] = {}
        """Those that are running, by agent and id."""
        self._width = width
        self._finished: list[Line] = []
        self._after_one_liner = False
        self._answer: Answer | None = None
        self._thinking: Thinking | None = None
        self._subagents: dict[str, Subagent] = {}
        self._in_turn = False
        self._activity = Activity()
        self._folded: deque[Call | Thinking] = deque(maxlen=50)

    def print(self, lines: list[Line], *, listed: bool = False) -> None:
        """Add a block after a blank line. `listed` blocks of one line each follow one another without it."""
        self._finish_answer(last=False)
        one_liner = listed and len(lines) == 1
        self._finished += lines if one_liner and self._after_one_liner else [[], *lines]
        self._after_one_liner = one_liner

    def say(self, markdown: str) -> None:
        if lines := render_markdown(markdown, self._width()):
            self.print(lines)

    def note(self, text: str, level: str = "info") -> None:
        style, mark = _NOTES[level]
        self.print(paragraph(text, self._width(), DIM if level == "info" else "", [(style, mark)]), listed=True)

    def echo(self, prompt: str) -> None:
        self.print(paragraph(prompt, self._width(), BOLD, [(f"{BOLD} {ACCENT}", "❯ ")]))

    def unfold(self) -> bool:
        """Print all of the running command's output, or of the latest thing that was cut short."""
        running = [call for call in self._calls.values() if call.output]
        if not running and not self._folded:
            return False
        self.print((running or self._folded).pop().in_full(self._width()))
        return True

    @contextmanager
    def awaiting_approval(self, agent: str, call_id: str) -> Generator[Call | None]:
        """The call is not drawn as running, and the wait does not count as its time."""
        call = self._calls.pop((agent, call_id), None)
        try:
            yield call
        finally:
            if call:
                self._calls[agent, call_id], call.began = call, time.monotonic()

    def keep_todos(self, todos: list[Todo]) -> None:
        """The list stays on the screen for as long as something on it is open."""
        self._todos = todos if any(todo.status != "completed" for todo in todos) else []

    def take_finished(self) -> list[Line]:
        self._finish_answer(last=False)
        finished, self._finished = self._finished, []
        return finished

    def moving(self) -> list[Line]:
        """What is still changing, to be drawn again in each frame."""
        width = self._width()
        calls = [call for call in self._calls.values() if not call.start.agent and call.start.tool != "task"]
        work = [line for call in calls if call.start.tool not in _SHOWN_ELSEWHERE for line in call.running(width)]
        work += draw_tree(self._subagents, width)
        work += self._thinking.running(width) if self._thinking else []
        progress = [clip(self._activity.draw(self._doing()), width)] if self.status.began is not None else []
        progress += draw_todos(self._todos, width)
        text = self._answer.running(width) if self._answer else []
        return text + [line for block in (work, progress) if block for line in ([], *block)]

    @property
    def has_subagents(self) -> bool:
        return bool(self._subagents)

    def handle(self, event: Event) -> None:
        match event:
            case events.TextDelta(agent=""):
                self._finish_thinking()
                self._answer = self._answer or Answer()
                self._answer.pieces.append(event.text)
            case events.ThinkingDelta(agent=""):
                self._thinking = self._thinking or Thinking()
                self._thinking.pieces.append(event.text)
            case events.CallDelta(agent=""):
                self._finish_thinking()
                self._activity.add(event)
            case events.TurnStarted():
                self._in_turn = True
            case events.ReplyEnded(agent=""):
                self._finish_reply()
            case events.Retrying():
                self._retry(event)
            case events.ToolStarted():
                self._start_call(event)
            case events.ToolOutput() if call := self._calls.get((event.agent, event.call_id)):
                call.add_output(event.text)
            case events.FileEdited() if call := self._calls.get((event.agent, event.call_id)):
                call.edits.append(event)
            case events.ToolEnded() if call := self._calls.pop((event.agent, event.call_id), None):
                call.end = event
                self._finish_call(call)
            case events.SubagentStarted():
                self._subagents[event.agent] = Subagent(event.description)
            case events.SubagentEnded():
                self._subagents.pop(event.agent, None)
            case events.TodosChanged(agent=""):
                self._set_todos(event.todos)
            case events.ModeChanged():
                self.status.mode = event.mode
            case events.Spent():
                self.status.microcents = event.total_microcents
            case events.ContextUsed(agent=""):
                self.status.context = event.tokens / event.window
            case events.Compacted(agent=""):
                self.note(f"Context {event.method}: {event.tokens_before:,} → {event.tokens_after:,} tokens")
            case events.Notice():
                self.note(event.text, event.level)
            case events.Result(agent=""):
                self.settle()
                self.status.last_turn = event.duration_ms / 1000
                self.print(draw_ending(event, self._width()))
            case _:
                pass

    def settle(self) -> None:
        """The work has ended, perhaps abruptly: print what there is of it."""
        self._finish_reply()
        for key in [key for key in self._calls if key[0] not in self._subagents]:
            self._finish_call(self._calls.pop(key))
        self._in_turn = False

    def _doing(self) -> str:
        current = next((todo.active_form for todo in self._todos if todo.status == "in_progress"), "")
        return "Thinking" if self._thinking else text_of(inline(one_line(current))) or "Working"

    def _finish_answer(self, *, last: bool) -> None:
        if self._answer and (lines := self._answer.take(self._width(), last=last)):
            self._finished += lines
            self._after_one_liner = False

    def _finish_thinking(self) -> None:
        if thinking := self._thinking:
            self._thinking = None
            self._folded += [thinking] if thinking.has_text else []
            self.print(thinking.summary(), listed=True)

    def _finish_reply(self) -> None:
        self._finish_thinking()
        self._finish_answer(last=True)
        self._answer, self._activity = None, Activity()

    def _retry(self, event: events.Retrying) -> None:
        """The same fault is printed once, and its attempts are counted on the moving line."""
        is_news = not self._activity.retry or self._activity.retry.reason != event.reason
        self._activity.wait_for(event)
        again = ""
        if not event.agent:
            again = " The reply starts again." if self._answer and self._answer.printed else ""
            self._answer = self._thinking = None
        if is_news or again:
            self.note(f"{event.reason.rstrip('.')}.{again}", "warning")

    def _start_call(self, event: events.ToolStarted) -> None:
        if not event.agent:
            self._activity = Activity()
        call = self._calls[event.agent, event.call_id] = Call(event, by_user=not (self._in_turn or event.agent))
        if agent := self._subagents.get(event.agent):
            agent.calls, agent.latest = agent.calls + 1, call.title()

    def _finish_call(self, call: Call) -> None:
        """A subagent's calls stay in its tree, but for its edits, which the user should always see."""
        is_shown = call.start.tool in _SHOWN_ELSEWHERE and call.end and call.end.ok
        if is_shown or (call.start.agent and not call.edits):
            return
        call.took = time.monotonic() - call.began
        lines, cut_short = call.summary(self._width())
        self.print(lines, listed=True)
        if cut_short:
            self._folded.append(call)

    def _set_todos(self, todos: list[Todo]) -> None:
        self.keep_todos(todos)
        if todos and not self._todos and self._in_turn:
            self.print(draw_todos(todos, self._width(), len(todos)))
