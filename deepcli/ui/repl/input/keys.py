"""What each key does. Those not named here edit the line, as in a shell."""

import asyncio
from collections.abc import Callable

from prompt_toolkit.application import get_app
from prompt_toolkit.filters import Condition, FilterOrBool
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys

from deepcli.ui.repl.dispatcher import Dispatcher
from deepcli.ui.repl.input.questions import WORDS
from deepcli.ui.repl.terminal.handover import edit_text, save_clipboard_image
from deepcli.ui.repl.view import View

_REPEAT_SECONDS = 2
_LEAVE, _REWIND = "ctrl+c again to leave", "esc again to rewind"


class Keymap:
    def __init__(self, view: View, dispatcher: Dispatcher) -> None:
        self._view, self._dispatcher = view, dispatcher
        self._draft, self._suggestions, self._questions = view.draft, view.suggestions, view.questions
        self._hint_before = ""
        self._hint_timer: asyncio.TimerHandle | None = None

    def bind(self, bindings: KeyBindings) -> None:
        """Of two bindings that apply, the later wins."""

        def on(keys: str, action: Callable[[], object], when: FilterOrBool = True) -> None:
            def handler(_: KeyPressEvent) -> None:
                action()

            bindings.add(*keys.split(), filter=when)(handler)

        draft, suggestions, dispatcher = self._draft, self._suggestions, self._dispatcher
        on("enter", self._enter)
        on("c-j", lambda: draft.buffer.insert_text("\n"))
        on("escape enter", lambda: draft.buffer.insert_text("\n"))
        on("backspace", draft.backspace)
        on("up", lambda: self._recall(draft.buffer.auto_up))
        on("down", lambda: self._recall(draft.buffer.auto_down))
        on("tab", suggestions.accept)
        on("escape", self._escape)
        on("c-c", self._control_c)
        on(Keys.SIGINT, self._control_c)
        on("c-d", dispatcher.leave, Condition(lambda: not draft.text))
        on("s-tab", dispatcher.cycle_mode)
        on("c-g", lambda: dispatcher.in_background(self._open_editor()))
        on("c-v", lambda: dispatcher.in_background(self._paste_image()))
        on("c-o", self._unfold)
        on("c-z", get_app().suspend_to_background)
        bindings.add(Keys.BracketedPaste)(self._paste)

        suggesting = Condition(lambda: bool(suggestions.found))
        on("up", lambda: suggestions.move(-1), suggesting)
        on("down", lambda: suggestions.move(1), suggesting)
        on("escape", suggestions.dismiss, suggesting)

        choosing = Condition(lambda: bool((question := self._questions.open) and not question.writing))
        on("up", lambda: self._move_choice(-1), choosing)
        on("down", lambda: self._move_choice(1), choosing)
        on("tab", lambda: self._choose(WORDS), choosing)
        on("escape", lambda: self._questions.answer(""), choosing)
        bindings.add(Keys.Any, filter=choosing)(self._type_at_question)

    def before_key(self, _: object) -> None:
        self._hint_before, self._view.hint = self._view.hint, ""

    def _hint(self, hint: str) -> None:
        """Until the next key, or for a moment. A key that finds its own hint there has been repeated."""
        if self._hint_timer:
            self._hint_timer.cancel()
        self._view.hint = hint
        self._hint_timer = asyncio.get_running_loop().call_later(_REPEAT_SECONDS, self._hint, "") if hint else None
        get_app().invalidate()

    def _enter(self) -> None:
        draft, question = self._draft, self._questions.open
        if question and not question.writing and question.selected is not None:
            self._choose(list(question.choices)[question.selected])
        elif draft.buffer.document.text_before_cursor.endswith("\\"):
            draft.buffer.delete_before_cursor()
            draft.buffer.insert_text("\n")
        elif self._suggestions.is_meant and not draft.text.startswith("/"):
            self._suggestions.accept()
        elif draft.text.strip() not in ("", "!"):
            if self._suggestions.is_meant:
                self._suggestions.accept()
            if question and question.writing:
                self._questions.answer(WORDS, draft.take().text)
            else:
                self._dispatcher.submit(draft.take())

    def _escape(self) -> None:
        if question := self._questions.open:
            question.writing = False
        elif self._dispatcher.is_busy:
            self._dispatcher.interrupt()
        elif self._hint_before == _REWIND:
            self._dispatcher.open_rewind()
        else:
            self._hint(_REWIND)

    def _control_c(self) -> None:
        if self._hint_before == _LEAVE:
            self._dispatcher.leave()
        elif self._draft.text:
            self._draft.take()
            if self._dispatcher.is_busy:  # the next one is to interrupt, not to leave
                return
        else:
            self._dispatcher.interrupt()
        self._hint(_LEAVE)

    def _unfold(self) -> None:
        if not (self._view.transcript and self._view.transcript.unfold()):
            self._hint("nothing was cut short")

    def _recall(self, move: Callable[[], None]) -> None:
        """A recalled command opens no list, or the arrows would never get past it."""
        move()
        self._suggestions.dismiss()

    def _paste(self, event: KeyPressEvent) -> None:
        self._start_writing()
        self._draft.paste(event.data)

    async def _paste_image(self) -> None:
        self._draft.attach(await asyncio.to_thread(save_clipboard_image))

    async def _open_editor(self) -> None:
        if (question := self._questions.open) and "e" in question.choices and not question.writing:
            self._questions.answer("e")
        else:
            self._start_writing()
            self._draft.replace(await edit_text(self._draft.unfolded))

    def _move_choice(self, step: int) -> None:
        if question := self._questions.open:
            question.move(step)

    def _choose(self, key: str) -> bool:
        offered = bool((question := self._questions.open) and key in question.choices)
        if offered:
            self._questions.answer(key)
        return offered

    def _type_at_question(self, event: KeyPressEvent) -> None:
        """A key that is no choice begins a sentence, and the letters after it must not be taken for choices."""
        if event.data.isprintable() and not self._choose(event.data.lower()):
            self._start_writing()
            self._draft.buffer.insert_text(event.data)

    def _start_writing(self) -> None:
        if question := self._questions.open:
            question.selected, question.writing = None, WORDS in question.choices
