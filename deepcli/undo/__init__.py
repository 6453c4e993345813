"""Undo: a journal of what each call changed, and rewinds through it. Nothing here imports pydantic-ai."""

from deepcli.undo.stores import CheckpointStore, InMemoryCheckpointStore, left_out

__all__ = ["CheckpointStore", "InMemoryCheckpointStore", "left_out"]
