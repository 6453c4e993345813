"""DEEP.md, AGENTS.md, CLAUDE.md and SOUL.md: standing instructions that a project or a user gives the agent."""

from deepcli.features.context_files.capability import ContextFiles
from deepcli.features.context_files.loading import (
    DEFAULT_CONTEXT_FILENAMES,
    SUBAGENT_CONTEXT_ALLOWLIST,
    ContextFile,
    discover_context_files,
    format_context_prompt,
    load_context_files,
)
from deepcli.features.context_files.toolset import ContextToolset

__all__ = [
    "DEFAULT_CONTEXT_FILENAMES",
    "SUBAGENT_CONTEXT_ALLOWLIST",
    "ContextFile",
    "ContextFiles",
    "ContextToolset",
    "discover_context_files",
    "format_context_prompt",
    "load_context_files",
]
