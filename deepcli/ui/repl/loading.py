"""Loads the agent in a thread while the user types. That takes a second or two, and the prompt must not wait."""

import gc
import sys
from typing import TYPE_CHECKING

from deepcli.app.config import Config
from deepcli.app.models import model_name, resolve_model

if TYPE_CHECKING:
    from deepcli.app.session import Session


def load_session_class(config: Config) -> "type[Session]":
    interval = sys.getswitchinterval()
    sys.setswitchinterval(interval / 10)  # echoing a key takes the interpreter back from this thread many times
    gc.disable()
    try:
        from deepcli.app.session import Session

        resolve_model(model_name(config), config)  # for its provider's imports
        return Session
    finally:
        gc.freeze()
        gc.enable()
        sys.setswitchinterval(interval)
