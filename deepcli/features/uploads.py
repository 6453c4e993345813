"""Telling the model which files it was handed."""

from dataclasses import dataclass

from pydantic_ai import InstructionPart, RunContext
from pydantic_ai.agent import AgentInstructions
from pydantic_ai.capabilities import AbstractCapability

from deepcli.deps import DeepAgentDeps
from deepcli.uploads import UploadedFile


@dataclass
class Uploads(AbstractCapability[DeepAgentDeps]):
    """Lists `deps.uploads`. What is uploaded later in a conversation goes at the end of its history."""

    def __post_init__(self) -> None:
        self.id = self.id or "uploads"

    def get_instructions(self) -> AgentInstructions[DeepAgentDeps]:
        async def uploads(ctx: RunContext[DeepAgentDeps]) -> InstructionPart:
            return InstructionPart(get_uploads_system_prompt(ctx.deps), name="list", on_change="append")

        return uploads


def get_uploads_system_prompt(deps: DeepAgentDeps) -> str:
    """The section of the system prompt that lists the uploaded files, or nothing if there are none."""
    return "\n".join(["## Uploaded Files", *map(_line, deps.uploads.values())]) if deps.uploads else ""


def _line(upload: UploadedFile) -> str:
    lines = "" if upload["line_count"] is None else f", {upload['line_count']} lines"
    return f"- {upload['path']} ({upload['size']} bytes{lines})"
