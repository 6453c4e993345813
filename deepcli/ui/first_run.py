"""The questions before the first prompt. They are asked only when needed."""

from pathlib import Path
from typing import Any

from deepcli.app.config import Config
from deepcli.app.settings import load_config


def first_run(cwd: Path, flags: dict[str, Any], trust: bool) -> Config:
    return load_config(cwd, flags, trust=trust)
