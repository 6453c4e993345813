"""The questions before the first prompt. They are asked only when needed, and only on a terminal."""

from pathlib import Path
from typing import Any

from deepcli.app.config import Config
from deepcli.app.models import chosen_model, model_name
from deepcli.app.settings import load, load_config
from deepcli.ui.dialog import confirm, has_terminal, say
from deepcli.ui.trust import describe


def first_run(cwd: Path, flags: dict[str, Any], trust: bool) -> Config:
    """The session's settings, once the user has decided on the folder and has a model."""
    config, _, folder = load(cwd, flags, trust=trust)
    if folder.needed and not config.trusted and has_terminal():
        say(describe(folder))
        if confirm("Trust this folder? If not, deep starts without these settings."):
            folder.grant()
            config = load_config(cwd, flags)
    if not chosen_model(config) and has_terminal():
        from deepcli.ui.model_offer import offer_models

        offer_models(config)
        config = load_config(cwd, flags, trust=trust)
    model_name(config)
    return config
