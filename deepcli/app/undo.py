"""Undo, as the command sets it up."""

from threading import Thread

from deepcli.app.config import Config
from deepcli.features.checkpoints import Checkpoints
from deepcli.undo import CheckpointStore


def build_checkpoints(config: Config) -> Checkpoints:
    """Checkpoints in the user's data folder. The first snapshot starts now, and only a command waits for it."""
    store = CheckpointStore.of_user()
    if config.permission_mode != "plan":
        Thread(target=store.warm_up, args=[config.root, config.add_dirs], name="first snapshot", daemon=True).start()
    return Checkpoints(store, max_checkpoints=None, root=config.root)
