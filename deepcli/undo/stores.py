"""Where checkpoints are kept."""

from pathlib import Path

from deepcli.undo.limits import holds_large_file, is_too_broad


class CheckpointStore:
    """Keeps one journal for each tree of files."""


class InMemoryCheckpointStore(CheckpointStore):
    """Checkpoints that last as long as this object."""


def left_out(path: Path | str, root: Path | None = None) -> bool:
    """Whether a command that destroys `path`, in the project `root`, destroys what no rewind brings back."""
    path = Path(path)
    return path.exists() if root and is_too_broad(root) else holds_large_file(path)
