"""Records what each tool call changes, so that it can be undone."""

from dataclasses import dataclass
from typing import Literal

from pydantic_ai.capabilities import AbstractCapability

from deepcli.deps import DeepAgentDeps
from deepcli.undo import CheckpointStore, InMemoryCheckpointStore

__all__ = ["Checkpoints", "InMemoryCheckpointStore"]


@dataclass
class Checkpoints(AbstractCapability[DeepAgentDeps]):
    store: CheckpointStore | None = None
    frequency: Literal["every_tool", "every_turn", "manual_only"] = "every_tool"
    max_checkpoints: int | None = 20

    def close(self) -> None:
        pass
