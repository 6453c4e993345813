"""Undo, as the command sets it up."""

from deepcli.app.config import Config
from deepcli.features.checkpoints import Checkpoints


def build_checkpoints(config: Config) -> Checkpoints:
    return Checkpoints(max_checkpoints=None)
