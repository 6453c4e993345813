"""Undo: a journal of what each call changed, and rewinds through it. Nothing here imports pydantic-ai."""

from deepcli.undo.points import Point
from deepcli.undo.rewind import Choices, Rewind
from deepcli.undo.stores import CheckpointStore, InMemoryCheckpointStore, left_out
from deepcli.undo.timeline import Timeline, stored_timeline

__all__ = [
    "CheckpointStore",
    "Choices",
    "InMemoryCheckpointStore",
    "Point",
    "Rewind",
    "Timeline",
    "left_out",
    "stored_timeline",
]
