"""Where `deep` keeps what belongs to the user."""

from pathlib import Path

import platformdirs


def config_dir() -> Path:
    """The user-level twin of a project's `.deep/`. It may not exist."""
    return platformdirs.user_config_path("deep")


def data_dir(*parts: str) -> Path:
    """A folder for conversations, checkpoints and the like, created so that only the user can read it."""
    root = platformdirs.user_data_path("deep")
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = root.joinpath(*parts)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
