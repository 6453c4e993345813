"""Context files for an agent that is built from toolsets."""

from collections.abc import Sequence

from pydantic_ai import FunctionToolset, InstructionPart, RunContext

from deepcli.backends.protocol import AnyPath
from deepcli.deps import DeepAgentDeps
from deepcli.features.context_files.loading import (
    MAX_CHARS,
    discover_context_files,
    format_context_prompt,
    load_context_files,
)


class ContextToolset(FunctionToolset[DeepAgentDeps]):
    """Context files as a toolset with instructions and no tools. `ContextFiles` adds imports and subfolders."""

    def __init__(
        self,
        *,
        context_files: Sequence[AnyPath] | None = None,
        context_discovery: bool = False,
        is_subagent: bool = False,
        max_chars: int = MAX_CHARS,
    ) -> None:
        super().__init__(id="context")
        self.context_files = context_files or ()
        self.context_discovery = context_discovery
        self.is_subagent = is_subagent
        self.max_chars = max_chars

    async def get_instructions(self, ctx: RunContext[DeepAgentDeps]) -> list[InstructionPart] | None:
        backend = ctx.deps.backend
        discovered = discover_context_files(backend) if self.context_discovery else []
        files = load_context_files(backend, dict.fromkeys([*discovered, *self.context_files]))
        is_subagent = self.is_subagent or bool(ctx.deps.agent)
        prompt = format_context_prompt(files, is_subagent=is_subagent, max_chars=self.max_chars)
        return [InstructionPart(prompt, dynamic=True)] if prompt else None
