"""Full-screen views, opened from the conversation. They use the terminal's other screen, so leaving one restores it."""

from typing import TYPE_CHECKING, Literal

from deepcli.app.commands.agents import available_markdown
from deepcli.app.commands.registry import Outcome, Say
from deepcli.app.commands.undo import carry_out, switch_to
from deepcli.app.export import code
from deepcli.ui.screens.agents import AgentsView
from deepcli.ui.screens.diff import DiffView
from deepcli.ui.screens.rewind import RewindView
from deepcli.ui.screens.sessions import SessionsView
from deepcli.undo import stored_timeline
from deepcli.undo.preview import listed

if TYPE_CHECKING:
    from deepcli.app.session import Session


async def open_screen(name: Literal["rewind", "sessions", "diff", "agents"], session: "Session") -> Outcome | None:
    """Show a view until the user leaves it, and do what they chose there."""
    match name:
        case "rewind":
            with stored_timeline(session.conversation) as timeline:
                planned = await RewindView(timeline).run_async()
            return planned and await carry_out(session, planned)
        case "sessions":
            chosen = await SessionsView(session.conversation).run_async()
            return chosen and switch_to(session, chosen)
        case "diff":
            with stored_timeline(session.conversation) as timeline:
                await (view := DiffView(timeline)).run_async()
            if not view.reverted:
                return None
            session.switch(session.conversation)
            return Say(f"Reverted {code(listed(view.reverted))}. `/redo` brings back one at a time.")
        case "agents":
            await AgentsView(session.deps, available_markdown(session)).run_async()
            return None
