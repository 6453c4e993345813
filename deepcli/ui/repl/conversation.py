"""All that follows once the settings are read: the transcript begins, and the session opens and is served."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from deepcli.app.models import model_name
from deepcli.ui.repl.dispatcher import Dispatcher
from deepcli.ui.repl.driver import Driver
from deepcli.ui.repl.loading import Opening, behind_the_prompt
from deepcli.ui.repl.relay import Relay
from deepcli.ui.repl.terminal.display import Display
from deepcli.ui.repl.transcript import Transcript
from deepcli.ui.repl.user import TerminalUser
from deepcli.ui.repl.view import View

if TYPE_CHECKING:
    from deepcli.app.session import Session


async def converse(
    opening: Opening, files: Sequence[Path], view: View, display: Display, dispatcher: Dispatcher
) -> None:
    config = opening.config
    transcript = Transcript(view.status, lambda: view.width)
    view.begin(transcript, model_name(config), config.permission_mode)
    display.begin()
    relay, user = Relay(view, transcript, display.draw_soon), TerminalUser(view.questions, transcript)

    def load() -> "Session":
        from deepcli.app.session import Session

        return Session(config, relay, user=user, resume=opening.resume)

    async with await behind_the_prompt(load) as session:
        try:
            await dispatcher.serve(Driver(session, view, transcript, files, dispatcher.leave))
        finally:
            if session.messages and opening.resumable:
                transcript.note(f"To go on from here: deep --resume {session.conversation.id}")
