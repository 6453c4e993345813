"""Makes the session in a thread while the user types. That takes a second or two, and the prompt must not wait."""

import sys
from typing import TYPE_CHECKING

from deepcli.app.config import Config
from deepcli.app.startup import settling
from deepcli.events import Listener
from deepcli.questions import User

if TYPE_CHECKING:
    from deepcli.app.session import Session


def load_session(config: Config, on_event: Listener, user: User, resume: str | None) -> "Session":
    interval = sys.getswitchinterval()
    sys.setswitchinterval(interval / 10)  # echoing one key takes the interpreter back from this thread many times
    try:
        with settling():
            from deepcli.app.session import Session

            return Session(config, on_event, user=user, resume=resume)
    finally:
        sys.setswitchinterval(interval)
